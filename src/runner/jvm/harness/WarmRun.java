package cobolverify;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.Set;
import java.util.TimeZone;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;

/**
 * One scenario in a JVM that runs many, each with its own static state and standard streams.
 *
 * <p>Each byte on the real standard input asks for a run. The reply is a line with the exit code, and then "clean", or
 * "spent" if this JVM should not run another.
 */
public final class WarmRun extends Thread {
    private static final int MOST_PARKED_THREADS = 500;
    private static final int STREAM_BUFFER = 8192;
    private static final boolean UNDER_SPARK = Boolean.getBoolean("SPARK_SUBMIT");
    private static final List<Thread> parked = new ArrayList<>();

    final List<Thread> shutdownHooks = new ArrayList<>();
    private final Harness harness;
    private final CountDownLatch ended = new CountDownLatch(1);
    private final ThreadGroup threads;
    private volatile int code;
    private volatile boolean hasParkedThread;
    private boolean exiting;

    /** Takes the control folder, the main class, the encoding and the class path. */
    public static void main(String[] settings) throws Exception {
        Harness.checkSettings(settings[2]);
        File control = new File(settings[0]);
        InputStream requests = System.in;
        PrintStream replies = System.out;
        Properties properties = System.getProperties();
        Locale locale = Locale.getDefault();
        TimeZone zone = Hooks.zone;
        String[] entries = settings[3].split(File.pathSeparator);
        URL[] classPath = new URL[entries.length];
        for (int i = 0; i < entries.length; i++) {
            classPath[i] = new File(entries[i]).toURI().toURL();
        }
        Loader libraries = new Loader(classPath, null);
        Loader loader = new Loader(classPath, libraries);
        reply(replies, "ready");
        try {
            while (requests.read() >= 0) {
                System.setProperties((Properties) properties.clone());
                Locale.setDefault(locale);
                TimeZone.setDefault(zone);
                Thread.setDefaultUncaughtExceptionHandler(null);
                reply(replies, runOnce(control, settings[1], settings[2], loader));
                if (loader.mayHoldState) {
                    loader.close();
                    loader = new Loader(classPath, libraries);
                }
            }
        } catch (Throwable failure) {
            failure.printStackTrace();
        } finally {
            // Parked threads would keep the JVM alive.
            Runtime.getRuntime().halt(0);
        }
    }

    /** In ASCII, whatever the encoding of the streams. */
    private static void reply(PrintStream replies, String line) throws IOException {
        replies.write((line + "\n").getBytes("US-ASCII"));
        replies.flush();
    }

    private static String runOnce(File control, String mainName, String encoding, Loader loader) throws Exception {
        try (FileInputStream in = new FileInputStream(new File(control, "stdin"));
                FileOutputStream out = new FileOutputStream(new File(control, "stdout"));
                FileOutputStream err = new FileOutputStream(new File(control, "stderr"))) {
            Hooks.in = in.getFD();
            Hooks.out = out.getFD();
            Hooks.err = err.getFD();
            System.setIn(new BufferedInputStream(in));
            System.setOut(new PrintStream(new BufferedOutputStream(out, STREAM_BUFFER), true, encoding));
            System.setErr(new PrintStream(new BufferedOutputStream(err, STREAM_BUFFER), true, encoding));
            WarmRun run = new WarmRun(new ThreadGroup("main"), new Harness(control, mainName, loader));
            run.setContextClassLoader(loader);
            Hooks.warmRun = run;
            run.start();
            run.ended.await();
            // A thread that has called exit keeps its locks.
            loader.mayHoldState |= run.hasParkedThread;
            if (UNDER_SPARK) {
                stopSpark();
            }
            if (Boolean.getBoolean("cobolverify.jacoco")) {
                saveCoverage();
            }
            return run.code + (run.isSpent() ? " spent" : " clean");
        }
    }

    /** Does what Spark's own shutdown hook would, for a job that leaves its context running. */
    private static void stopSpark() throws ReflectiveOperationException {
        Class<?> contexts = Class.forName("org.apache.spark.SparkContext$");
        Object active = contexts.getMethod("getActive").invoke(contexts.getField("MODULE$").get(null));
        Class<?> option = Class.forName("scala.Option");
        if ((Boolean) option.getMethod("isDefined").invoke(active)) {
            Object context = option.getMethod("get").invoke(active);
            context.getClass().getMethod("stop").invoke(context);
        }
    }

    private static void saveCoverage() throws ReflectiveOperationException {
        Object agent = Class.forName("org.jacoco.agent.rt.RT").getMethod("getAgent").invoke(null);
        Class.forName("org.jacoco.agent.rt.IAgent").getMethod("dump", boolean.class).invoke(agent, true);
    }

    private WarmRun(ThreadGroup threads, Harness harness) {
        super(threads, "launcher");
        this.threads = threads;
        this.harness = harness;
    }

    /** Does what the java launcher does: calls main, waits for the other threads and shuts down. */
    @Override
    public void run() {
        int[] status = {0};
        Thread main = new Thread(threads, "main") {
            @Override
            public void run() {
                try {
                    harness.callMain();
                } catch (Throwable thrown) {
                    status[0] = 1;
                    getUncaughtExceptionHandler().uncaughtException(this, thrown);
                }
            }
        };
        main.start();
        for (Thread other = main; other != null; other = runningThread(false)) {
            await(other);
        }
        if (shutDown()) {
            end(status[0]);
        }
    }

    /** Never returns, as in a real JVM: no finally block runs and no buffer is flushed. */
    void exit(int status, boolean runsHooks) {
        synchronized (parked) {
            parked.add(currentThread());
        }
        hasParkedThread = true;
        if (!runsHooks || shutDown()) {
            end(status);
        }
        while (true) {
            Thread.interrupted();
            LockSupport.park();
        }
    }

    /** Runs the shutdown hooks. False if another thread has begun to. */
    private boolean shutDown() {
        Thread[] hooks;
        synchronized (shutdownHooks) {
            if (exiting) {
                return false;
            }
            exiting = true;
            hooks = shutdownHooks.toArray(new Thread[0]);
        }
        for (Thread hook : hooks) {
            hook.start();
        }
        for (Thread hook : hooks) {
            await(hook);
        }
        return true;
    }

    private void end(int status) {
        synchronized (ended) {
            if (ended.getCount() > 0) {
                code = status;
                ended.countDown();
            }
        }
    }

    private static void await(Thread thread) {
        while (thread.isAlive()) {
            try {
                thread.join();
            } catch (InterruptedException keepWaiting) {
                continue;
            }
        }
    }

    private Thread runningThread(boolean daemonsToo) {
        Thread[] all = new Thread[2 * threads.activeCount() + 8];
        for (int i = threads.enumerate(all) - 1; i >= 0; i--) {
            Thread thread = all[i];
            boolean shared = thread instanceof ForkJoinWorkerThread
                    && ((ForkJoinWorkerThread) thread).getPool() == ForkJoinPool.commonPool();
            synchronized (parked) {
                if (thread != this && !shared && (daemonsToo ? !parked.contains(thread) : !thread.isDaemon())) {
                    return thread;
                }
            }
        }
        return null;
    }

    /** Whether something of this run could disturb the next. */
    private boolean isSpent() {
        Runtime runtime = Runtime.getRuntime();
        synchronized (parked) {
            return parked.size() > MOST_PARKED_THREADS
                    // Spark keeps pools of idle daemon threads.
                    || !UNDER_SPARK && runningThread(true) != null
                    || !ForkJoinPool.commonPool().isQuiescent()
                    || runtime.totalMemory() - runtime.freeMemory() > runtime.maxMemory() / 2;
        }
    }

    /** Loads the program, so that a new one starts its static fields afresh. The hooks, the driver and Spark are shared. */
    private static final class Loader extends URLClassLoader {
        /** These keep only caches, and take far longer to load than a scenario takes to run. */
        private static final Pattern JSON_LIBRARY = Pattern.compile(
                "((com\\.fasterxml|tools)\\.jackson\\.(annotation|core|databind)|com\\.google\\.gson|org\\.json)\\.");
        private static final Set<String> STATELESS = readStateless();

        /** Absent in the one that loads them. */
        private final Loader libraries;
        volatile boolean mayHoldState;

        Loader(URL[] classPath, Loader libraries) {
            // Under Spark, the system class path holds Spark alone.
            super(classPath, UNDER_SPARK ? getSystemClassLoader() : getSystemClassLoader().getParent());
            this.libraries = libraries;
        }

        private static Set<String> readStateless() {
            try (BufferedReader names =
                    new BufferedReader(new InputStreamReader(WarmRun.class.getResourceAsStream("stateless"), "UTF-8"))) {
                Set<String> all = new HashSet<>();
                for (String name = names.readLine(); name != null; name = names.readLine()) {
                    all.add(name);
                }
                return all;
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            if (name.equals(Hooks.class.getName()) || name.equals("cobolverify.Jdbc")) {
                return Class.forName(name);
            } else if (libraries != null && JSON_LIBRARY.matcher(name).lookingAt()) {
                return libraries.loadClass(name);
            }
            Class<?> found = super.findClass(name);
            mayHoldState |= !STATELESS.contains(name);
            return found;
        }
    }
}

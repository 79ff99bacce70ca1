package cobolverify;

import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.time.ZoneId;

/** Starts the program under test for one scenario. As a main class it does so once, with the real streams and exit. */
public final class Harness {
    private static final int CAUSES_SHOWN = 5;
    private static final String NOT_THE_PROGRAM = "(java|javax|jdk|sun|com\\.sun|scala|org\\.apache|cobolverify)\\..*";

    private final File control;
    private final Method main;
    private final Class<?> mainClass;
    private final String[] args;

    /** Takes the control folder, the main class and the encoding. */
    public static void main(String[] settings) throws Throwable {
        checkSettings(settings[2]);
        new Harness(new File(settings[0]), settings[1], Harness.class.getClassLoader()).callMain();
    }

    /** The JVM would put UTF-8 and GMT in place of names that it does not know, and say nothing. */
    static void checkSettings(String encoding) {
        Charset.forName(encoding);
        String zone = System.getProperty("user.timezone");
        if (!zone.equals("UTC")) {
            ZoneId.of(zone);
        }
    }

    Harness(File control, String mainName, ClassLoader loader) throws IOException, ReflectiveOperationException {
        this.control = control;
        try (DataInputStream request = new DataInputStream(new FileInputStream(new File(control, "request")))) {
            Hooks.clock = readTexts(request)[0];
            args = readTexts(request);
            String[] properties = readTexts(request);
            for (int i = 0; i < properties.length; i += 2) {
                System.setProperty(properties[i], properties[i + 1]);
            }
        }
        if (System.getProperty("cobolverify.database") != null) {
            Class.forName("cobolverify.Jdbc").getMethod("begin").invoke(null);
        }
        mainClass = Class.forName(mainName, false, loader);
        main = findMain(mainClass);
        main.setAccessible(true);
        // That this file exists shows that a failure from here on is the program's own.
        writeAbend("");
    }

    private static String[] readTexts(DataInputStream request) throws IOException {
        String[] texts = new String[request.readInt()];
        for (int i = 0; i < texts.length; i++) {
            byte[] bytes = new byte[request.readInt()];
            request.readFully(bytes);
            texts[i] = new String(bytes, StandardCharsets.UTF_8);
        }
        return texts;
    }

    private static Method findMain(Class<?> mainClass) throws NoSuchMethodException {
        for (Class<?>[] parameters : new Class<?>[][] {{String[].class}, {}}) {
            for (Class<?> type = mainClass; type != null; type = type.getSuperclass()) {
                try {
                    return type.getDeclaredMethod("main", parameters);
                } catch (NoSuchMethodException notHere) {
                    continue;
                }
            }
        }
        throw new NoSuchMethodException(mainClass.getName() + " has no main method");
    }

    /** Records what the program throws, and throws it on. */
    void callMain() throws Throwable {
        try {
            Class.forName(mainClass.getName(), true, mainClass.getClassLoader());
            Object receiver = null;
            if (!Modifier.isStatic(main.getModifiers())) {
                Constructor<?> constructor = mainClass.getDeclaredConstructor();
                constructor.setAccessible(true);
                receiver = constructor.newInstance();
            }
            main.invoke(receiver, main.getParameterCount() == 0 ? new Object[0] : new Object[] {args});
        } catch (Throwable caught) {
            Throwable thrown = caught instanceof InvocationTargetException ? caught.getCause() : caught;
            writeAbend(describe(thrown));
            throw thrown;
        }
    }

    private void writeAbend(String text) throws IOException {
        try (OutputStream file = new FileOutputStream(new File(control, "abend"))) {
            file.write(text.getBytes(StandardCharsets.UTF_8));
        }
    }

    /** One line for the exception and one for each cause, each with the nearest place in the program. */
    private static String describe(Throwable thrown) {
        StringBuilder text = new StringBuilder();
        for (int depth = 0; thrown != null && depth < CAUSES_SHOWN; thrown = thrown.getCause(), depth++) {
            text.append(depth == 0 ? "" : "\ncaused by ").append(thrown);
            for (StackTraceElement frame : thrown.getStackTrace()) {
                if (!frame.getClassName().matches(NOT_THE_PROGRAM)) {
                    text.append(" at ").append(frame.getClassName()).append('.').append(frame.getMethodName());
                    text.append('(').append(frame.getFileName()).append(':').append(frame.getLineNumber()).append(')');
                    break;
                }
            }
        }
        return text.toString();
    }
}

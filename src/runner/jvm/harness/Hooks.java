package cobolverify;

import java.io.FileDescriptor;
import java.time.*;
import java.time.chrono.JapaneseDate;
import java.util.Calendar;
import java.util.Date;
import java.util.GregorianCalendar;
import java.util.Locale;
import java.util.TimeZone;

/**
 * What the program calls in place of the JDK's exit, clock and standard descriptors. Each method has the name of the
 * one it stands for, followed by that of its class.
 */
public final class Hooks {
    public static FileDescriptor in = FileDescriptor.in;
    public static FileDescriptor out = FileDescriptor.out;
    public static FileDescriptor err = FileDescriptor.err;

    /** Null in a JVM that runs one scenario. */
    static volatile WarmRun warmRun;
    /** The local time in {@link #zone}, as YYYYMMDDhhmmsscc. The property serves Spark's remote executors. */
    static volatile String clock = System.getProperty("cobolverify.clock");
    static final TimeZone zone = TimeZone.getDefault();

    public static void exitSystem(int status) { exitRuntime(Runtime.getRuntime(), status); }

    public static void exitRuntime(Runtime runtime, int status) {
        if (warmRun == null) runtime.exit(status);
        else warmRun.exit(status, true);
    }

    public static void haltRuntime(Runtime runtime, int status) {
        if (warmRun == null) runtime.halt(status);
        else warmRun.exit(status, false);
    }

    public static void addShutdownHookRuntime(Runtime runtime, Thread hook) {
        if (warmRun == null) runtime.addShutdownHook(hook);
        else warmRun.shutdownHooks.add(hook);
    }

    public static boolean removeShutdownHookRuntime(Runtime runtime, Thread hook) {
        return warmRun == null ? runtime.removeShutdownHook(hook) : warmRun.shutdownHooks.remove(hook);
    }

    public static Instant nowInstant() {
        LocalDate date = LocalDate.of(digits(0, 4), digits(4, 6), digits(6, 8));
        LocalTime time = LocalTime.of(digits(8, 10), digits(10, 12), digits(12, 14), digits(14, 16) * 10_000_000);
        return ZonedDateTime.of(date, time, zone.toZoneId()).toInstant();
    }

    private static int digits(int from, int to) { return Integer.parseInt(clock.substring(from, to)); }

    public static long currentTimeMillisSystem() { return nowInstant().toEpochMilli(); }

    public static Clock systemClock(ZoneId id) { return Clock.fixed(nowInstant(), id); }
    public static Clock systemUTCClock() { return systemClock(ZoneOffset.UTC); }
    public static Clock systemDefaultZoneClock() { return systemClock(ZoneId.systemDefault()); }
    public static Clock tickSecondsClock(ZoneId id) { return Clock.tick(systemClock(id), Duration.ofSeconds(1)); }
    public static Clock tickMinutesClock(ZoneId id) { return Clock.tick(systemClock(id), Duration.ofMinutes(1)); }
    public static Clock tickMillisClock(ZoneId id) { return systemClock(id); }

    public static LocalDate nowLocalDate() { return LocalDate.now(systemDefaultZoneClock()); }
    public static LocalDate nowLocalDate(ZoneId id) { return LocalDate.now(systemClock(id)); }
    public static LocalTime nowLocalTime() { return LocalTime.now(systemDefaultZoneClock()); }
    public static LocalTime nowLocalTime(ZoneId id) { return LocalTime.now(systemClock(id)); }
    public static LocalDateTime nowLocalDateTime() { return LocalDateTime.now(systemDefaultZoneClock()); }
    public static LocalDateTime nowLocalDateTime(ZoneId id) { return LocalDateTime.now(systemClock(id)); }
    public static ZonedDateTime nowZonedDateTime() { return ZonedDateTime.now(systemDefaultZoneClock()); }
    public static ZonedDateTime nowZonedDateTime(ZoneId id) { return ZonedDateTime.now(systemClock(id)); }
    public static OffsetDateTime nowOffsetDateTime() { return OffsetDateTime.now(systemDefaultZoneClock()); }
    public static OffsetDateTime nowOffsetDateTime(ZoneId id) { return OffsetDateTime.now(systemClock(id)); }
    public static OffsetTime nowOffsetTime() { return OffsetTime.now(systemDefaultZoneClock()); }
    public static OffsetTime nowOffsetTime(ZoneId id) { return OffsetTime.now(systemClock(id)); }
    public static Year nowYear() { return Year.now(systemDefaultZoneClock()); }
    public static Year nowYear(ZoneId id) { return Year.now(systemClock(id)); }
    public static YearMonth nowYearMonth() { return YearMonth.now(systemDefaultZoneClock()); }
    public static YearMonth nowYearMonth(ZoneId id) { return YearMonth.now(systemClock(id)); }
    public static MonthDay nowMonthDay() { return MonthDay.now(systemDefaultZoneClock()); }
    public static MonthDay nowMonthDay(ZoneId id) { return MonthDay.now(systemClock(id)); }
    public static JapaneseDate nowJapaneseDate() { return JapaneseDate.now(systemDefaultZoneClock()); }
    public static JapaneseDate nowJapaneseDate(ZoneId id) { return JapaneseDate.now(systemClock(id)); }

    public static Date newDate() { return new Date(currentTimeMillisSystem()); }

    public static Calendar getInstanceCalendar() { return set(Calendar.getInstance()); }
    public static Calendar getInstanceCalendar(TimeZone z) { return set(Calendar.getInstance(z)); }
    public static Calendar getInstanceCalendar(Locale l) { return set(Calendar.getInstance(l)); }
    public static Calendar getInstanceCalendar(TimeZone z, Locale l) { return set(Calendar.getInstance(z, l)); }

    public static GregorianCalendar newGregorianCalendar() { return set(new GregorianCalendar()); }
    public static GregorianCalendar newGregorianCalendar(TimeZone z) { return set(new GregorianCalendar(z)); }
    public static GregorianCalendar newGregorianCalendar(Locale l) { return set(new GregorianCalendar(l)); }
    public static GregorianCalendar newGregorianCalendar(TimeZone z, Locale l) {
        return set(new GregorianCalendar(z, l));
    }

    private static <C extends Calendar> C set(C calendar) {
        calendar.setTimeInMillis(currentTimeMillisSystem());
        return calendar;
    }
}

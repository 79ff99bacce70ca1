package cobolverify;

import java.io.*;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.math.BigDecimal;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.sql.*;
import java.time.*;
import java.util.ArrayList;
import java.util.Calendar;
import java.util.List;
import java.util.Properties;
import java.util.TimeZone;
import java.util.TreeMap;
import java.util.logging.Logger;

/** A JDBC driver that takes every URL, and passes each statement to runner/database.rs. */
public class Jdbc implements Driver {
    private static final Object[] NONE = {};
    private static final byte[] NULL = {};
    private static final Jdbc DRIVER = new Jdbc();
    private static SocketChannel channel;
    private static DataInputStream in;
    private static DataOutputStream out;
    private static int connections;

    /** Comes before each scenario, and so before any other driver is registered. */
    public static synchronized void begin() throws IOException, SQLException {
        DriverManager.registerDriver(DRIVER);
        if (channel != null) channel.close();
        channel = SocketChannel.open(UnixDomainSocketAddress.of(System.getProperty("cobolverify.database")));
        in = new DataInputStream(new BufferedInputStream(Channels.newInputStream(channel)));
        out = new DataOutputStream(new BufferedOutputStream(Channels.newOutputStream(channel)));
    }

    @Override public Connection connect(String url, Properties info) { return new Link().as(Connection.class); }
    @Override public boolean acceptsURL(String url) { return true; }
    @Override public DriverPropertyInfo[] getPropertyInfo(String url, Properties info) { return new DriverPropertyInfo[0]; }
    @Override public int getMajorVersion() { return 1; }
    @Override public int getMinorVersion() { return 0; }
    @Override public boolean jdbcCompliant() { return false; }
    @Override public Logger getParentLogger() { return Logger.getGlobal(); }

    private static synchronized byte[][] ask(Iterable<byte[]> values, String... words) throws SQLException {
        List<byte[]> request = new ArrayList<>();
        for (String word : words) request.add(word.getBytes());
        if (values != null) for (byte[] value : values) request.add(value);
        byte[][] reply;
        try {
            out.writeInt(request.size());
            for (byte[] piece : request) {
                out.writeInt(piece.length);
                out.write(piece);
            }
            out.flush();
            reply = new byte[in.readInt()][];
            for (int i = 0; i < reply.length; i++) in.readFully(reply[i] = new byte[in.readInt()]);
        } catch (IOException lost) {
            throw new SQLNonTransientConnectionException("the database has ended", "08003", lost);
        }
        if (reply.length == 0 || !new String(reply[0]).equals("error")) return reply;
        int code = Integer.parseInt(new String(reply[1]));
        String state = new String(reply[2]);
        if (code == 0) throw new SQLException("ERROR: " + new String(reply[3]), state);
        String message = "DB2 SQL Error: SQLCODE=" + code + ", SQLSTATE=" + state + ", " + new String(reply[3]);
        if (state.startsWith("23")) throw new SQLIntegrityConstraintViolationException(message, state, code);
        if (state.startsWith("22")) throw new SQLDataException(message, state, code);
        if (state.startsWith("42")) throw new SQLSyntaxErrorException(message, state, code);
        throw new SQLException(message, state, code);
    }

    private static boolean isPostgres() { return System.getProperty("DB_URL", "").startsWith("jdbc:postgresql"); }

    /** One JDBC object. */
    private abstract static class Part implements InvocationHandler {
        Object self;
        boolean closed;

        <T> T as(Class<T> type) {
            self = Proxy.newProxyInstance(Jdbc.class.getClassLoader(), new Class<?>[] {type}, this);
            return type.cast(self);
        }

        abstract Object call(String name, Object[] args, Class<?> result) throws SQLException;

        void close() throws SQLException {}

        boolean isClosed() { return closed; }

        @Override
        public Object invoke(Object proxy, Method method, Object[] given) throws SQLException {
            Object[] args = given == null ? NONE : given;
            switch (method.getName()) {
                case "equals": return proxy == args[0];
                case "hashCode": return 0;
                case "toString": return "cobol-verify";
                case "isClosed": return isClosed();
                case "isValid": return !isClosed();
                case "isWrapperFor": return ((Class<?>) args[0]).isInstance(proxy);
                case "unwrap": return ((Class<?>) args[0]).isInstance(proxy) ? proxy : unsupported("unwrap");
                case "close": case "abort":
                    if (!closed) close();
                    closed = true;
                    return null;
                default:
                    if (isClosed()) throw new SQLException("Invalid operation: the object is closed", "08003", -4470);
            }
            for (Object arg : args) {
                boolean shifts = arg instanceof Calendar && !((Calendar) arg).getTimeZone().hasSameRules(TimeZone.getDefault());
                if (shifts) unsupported(method.getName() + " in another time zone");
            }
            switch (method.getName()) {
                case "getWarnings": case "clearWarnings": case "setFetchSize": case "setFetchDirection":
                case "setQueryTimeout": case "setNetworkTimeout": case "setPoolable": case "setEscapeProcessing":
                case "setSchema": case "setCatalog": case "setClientInfo": case "getCatalog": case "getSchema":
                case "beginRequest": case "endRequest":
                    return null;
                case "getFetchSize": case "getQueryTimeout": case "getNetworkTimeout": return 0;
                default: return call(method.getName(), args, method.getReturnType());
            }
        }

        Object unsupported(String name) throws SQLException {
            return ask(null, "unsupported", self.getClass().getInterfaces()[0].getSimpleName() + "." + name);
        }
    }

    private static final class Link extends Part {
        final String id;
        boolean autoCommits = true;
        boolean isReadOnly;
        int isolation = Connection.TRANSACTION_READ_COMMITTED;
        int holdability = ResultSet.HOLD_CURSORS_OVER_COMMIT;
        int savepoints;
        int endedUnits;
        /** Db2 closes even held cursors at each of these. */
        int rollbacks;

        Link() {
            synchronized (Jdbc.class) {
                id = String.valueOf(++connections);
            }
        }

        byte[][] run(String sql, Iterable<byte[]> values) throws SQLException {
            return ask(values, autoCommits ? "auto" : "manual", id, sql);
        }

        Object control(String sql) throws SQLException {
            if (autoCommits) throw new SQLException("Invalid operation: the connection is in auto-commit mode", "25000");
            return run(sql, null);
        }

        Object endUnit(boolean commits) throws SQLException {
            control(commits ? "COMMIT" : "ROLLBACK");
            if (!commits && !isPostgres()) rollbacks++;
            return endedUnits++;
        }

        @Override
        void close() throws SQLException { ask(null, "close", id); }

        @Override
        Object call(String name, Object[] args, Class<?> result) throws SQLException {
            switch (name) {
                case "createStatement": return new Command(this, null, args.length == 3 ? (Integer) args[2] : holdability).as(Statement.class);
                case "prepareStatement":
                    return new Command(this, (String) args[0], args.length == 4 ? (Integer) args[3] : holdability).as(PreparedStatement.class);
                case "getAutoCommit": return autoCommits;
                case "setAutoCommit":
                    if (!autoCommits && (Boolean) args[0]) endUnit(true);
                    return autoCommits = (Boolean) args[0];
                case "commit": return endUnit(true);
                case "rollback": return args.length == 0 ? endUnit(false) : control("ROLLBACK TO SAVEPOINT " + args[0]);
                case "releaseSavepoint": return run("RELEASE SAVEPOINT " + args[0], null);
                case "setSavepoint":
                    Mark mark = new Mark(++savepoints, args.length == 0 ? null : (String) args[0]);
                    control("SAVEPOINT " + mark);
                    return mark;
                case "isReadOnly": return isReadOnly;
                case "setReadOnly": return isReadOnly = (Boolean) args[0];
                case "getTransactionIsolation": return isolation;
                case "setTransactionIsolation": return isolation = (Integer) args[0];
                case "getHoldability": return holdability;
                case "setHoldability": return holdability = (Integer) args[0];
                case "getMetaData": return new Product().as(DatabaseMetaData.class);
                default: return unsupported(name);
            }
        }
    }

    private static final class Mark implements Savepoint {
        final int id;
        final String name;

        Mark(int id, String name) {
            this.id = id;
            this.name = name;
        }

        @Override
        public int getSavepointId() throws SQLException {
            if (name != null) throw new SQLException("Invalid operation: the savepoint has a name", "3B000");
            return id;
        }

        @Override
        public String getSavepointName() throws SQLException {
            if (name == null) throw new SQLException("Invalid operation: the savepoint has no name", "3B000");
            return name;
        }

        @Override public String toString() { return "JDBC_" + id; }
    }

    private static final class Product extends Part {
        @Override
        Object call(String name, Object[] args, Class<?> result) throws SQLException {
            switch (name) {
                case "getDatabaseProductName": return isPostgres() ? "PostgreSQL" : "DB2";
                case "getDriverName": return "cobol-verify";
                case "supportsBatchUpdates": case "supportsSavepoints": case "supportsTransactions": return true;
                default: return name.startsWith("supports") ? Boolean.FALSE : unsupported(name);
            }
        }
    }

    private static final class Command extends Part {
        final Link link;
        final String prepared;
        final int holdability;
        final TreeMap<Integer, byte[]> parameters = new TreeMap<>();
        final List<String> batchTexts = new ArrayList<>();
        final List<List<byte[]>> batchValues = new ArrayList<>();
        Rows rows;
        int count = -1;
        int maxRows;
        boolean closesWithRows;

        Command(Link link, String prepared, int holdability) {
            this.holdability = holdability;
            this.link = link;
            this.prepared = prepared;
        }

        @Override
        void close() {
            if (rows != null) rows.closed = true;
        }

        @Override
        boolean isClosed() { return closed || link.closed; }

        List<byte[]> values() throws SQLException {
            if (parameters.isEmpty() || parameters.lastKey() == parameters.size()) return new ArrayList<>(parameters.values());
            throw new SQLException("Invalid operation: a parameter has no value", "07001", -313);
        }

        Object bind(String name, Object[] args) throws SQLException {
            if ((Integer) args[0] < 1) throw new SQLException("Invalid parameter: index " + args[0], "07009", -4461);
            Object given = name.equals("setNull") ? null : args[1];
            byte[] value = encode(given != null && name.equals("setObject") && args.length > 2 ? converted(args) : given);
            return value == null ? unsupported(name) : parameters.put((Integer) args[0], value);
        }

        /** The value of a `setObject` that names a type, and perhaps a scale. */
        Object converted(Object[] args) throws SQLException {
            Object value = args[1];
            try {
                switch (args[2] instanceof SQLType ? ((SQLType) args[2]).getVendorTypeNumber() : (Integer) args[2]) {
                    case Types.CHAR: case Types.VARCHAR: return value instanceof Number ? value.toString() : value;
                    case Types.DATE: return value instanceof Timestamp ? ((Timestamp) value).toLocalDateTime().toLocalDate() : value;
                    case Types.SMALLINT: case Types.INTEGER: return value instanceof Boolean ? value : number(value).intValueExact();
                    case Types.BIGINT: return number(value).longValueExact();
                    case Types.DECIMAL: case Types.NUMERIC: return args.length == 4 ? number(value).setScale((Integer) args[3]) : number(value);
                    default: return value;
                }
            } catch (NumberFormatException misfit) {
                throw new SQLDataException("Invalid data conversion", "42815", -4461, misfit);
            } catch (ArithmeticException inexact) {
                return unsupported("setObject that loses digits");
            }
        }

        void run(String sql, Iterable<byte[]> values) throws SQLException {
            close();
            byte[][] reply = link.run(sql, values);
            count = Integer.parseInt(new String(reply[1]));
            int width = Integer.parseInt(new String(reply[2]));
            rows = width == 0 ? null : new Rows(this, reply, width, maxRows > 0 ? Math.min(count, maxRows) : count);
            if (rows != null) {
                rows.as(ResultSet.class);
                count = -1;
            }
        }

        @Override
        Object call(String name, Object[] args, Class<?> result) throws SQLException {
            boolean hasText = args.length > 0 && args[0] instanceof String;
            if (hasText && prepared != null && (name.startsWith("execute") || name.equals("addBatch"))) {
                throw new SQLException(name + " with a text cannot be used on a PreparedStatement", "07005", -4476);
            }
            String sql = hasText ? (String) args[0] : prepared;
            switch (name) {
                case "execute": case "executeQuery": case "executeUpdate": case "executeLargeUpdate":
                    run(sql, values());
                    if (result == boolean.class) return rows != null;
                    if ((rows != null) != (result == ResultSet.class)) {
                        throw new SQLException(name + " cannot be used for this statement", "07005", -4476);
                    }
                    return rows != null ? rows.self : result == long.class ? (Object) (long) count : (Object) count;
                case "getResultSet": return rows == null ? null : rows.self;
                case "getUpdateCount": return count;
                case "closeOnCompletion": return closesWithRows = true;
                case "getMoreResults":
                    close();
                    rows = null;
                    count = -1;
                    return false;
                case "addBatch": return batchValues.add(values()) && batchTexts.add(sql);
                case "executeBatch": return runBatch();
                case "clearBatch":
                    batchTexts.clear();
                    batchValues.clear();
                    return null;
                case "clearParameters":
                    parameters.clear();
                    return null;
                case "setMaxRows": return maxRows = (Integer) args[0];
                case "getMaxRows": return maxRows;
                case "getConnection": return link.self;
                default: return name.startsWith("set") && args.length > 1 ? bind(name, args) : unsupported(name);
            }
        }

        /** As Db2's driver does, it goes on after a statement has failed. */
        int[] runBatch() throws SQLException {
            int[] counts = new int[batchTexts.size()];
            SQLException first = null;
            for (int i = 0; i < counts.length; i++) {
                try {
                    run(batchTexts.get(i), batchValues.get(i));
                    if (rows != null) throw new SQLException("A batch cannot hold a query", "07005", -4476);
                    counts[i] = count;
                } catch (SQLException failure) {
                    counts[i] = Statement.EXECUTE_FAILED;
                    if (first == null) first = failure;
                    else first.setNextException(failure);
                }
            }
            call("clearBatch", NONE, void.class);
            if (first == null) return counts;
            SQLException failure = new BatchUpdateException(first.getMessage(), first.getSQLState(), first.getErrorCode(), counts, first);
            failure.setNextException(first);
            throw failure;
        }
    }

    private static BigDecimal number(Object value) { return new BigDecimal(value.toString().trim()); }

    /** Null for a type that no column has. */
    private static byte[] encode(Object value) {
        if (value == null) return NULL;
        if (value instanceof LocalTime) value = Time.valueOf((LocalTime) value);
        if (value instanceof LocalDateTime) value = Timestamp.valueOf((LocalDateTime) value);
        if (value instanceof byte[]) return ("C" + new String((byte[]) value)).getBytes();
        if (value instanceof String || value instanceof Character) return ("C" + value).getBytes();
        if (value instanceof Boolean) return ((Boolean) value ? "I1" : "I0").getBytes();
        if (value instanceof Integer || value instanceof Short || value instanceof Byte) return ("I" + value).getBytes();
        if (value instanceof Long) return ("L" + value).getBytes();
        if (value instanceof Number) return ("N" + number(value).toPlainString()).getBytes();
        if (value instanceof Date || value instanceof LocalDate) return ("D" + value).getBytes();
        if (value instanceof Time) return ("T" + value).getBytes();
        return value instanceof Timestamp ? ("S" + value).getBytes() : null;
    }

    private static final class Rows extends Part {
        private static final int NAMES = 3;
        final Command command;
        final byte[][] reply;
        final int width;
        final int count;
        final int endedUnits;
        final int rollbacks;
        int row;
        boolean wasNull;

        Rows(Command command, byte[][] reply, int width, int count) {
            this.command = command;
            this.reply = reply;
            this.width = width;
            this.count = count;
            endedUnits = command.link.endedUnits;
            rollbacks = command.link.rollbacks;
        }

        @Override
        void close() { command.closed |= command.closesWithRows; }

        @Override
        boolean isClosed() {
            boolean isHeld = command.holdability == ResultSet.HOLD_CURSORS_OVER_COMMIT;
            return closed || command.isClosed() || rollbacks != command.link.rollbacks || !isHeld && endedUnits != command.link.endedUnits;
        }

        int column(Object key) throws SQLException {
            for (int i = 1; i <= width; i++) {
                if (key instanceof String ? name(i).equalsIgnoreCase((String) key) : key.equals(i)) return i;
            }
            throw new SQLException("Invalid parameter: unknown column " + key, "42703", -4460);
        }

        String name(int column) { return new String(reply[NAMES + column - 1]); }

        @Override
        Object call(String name, Object[] args, Class<?> result) throws SQLException {
            switch (name) {
                case "next": return ++row <= count;
                case "wasNull": return wasNull;
                case "findColumn": return column(args[0]);
                case "getRow": return row <= count ? row : 0;
                case "isBeforeFirst": return row == 0 && count > 0;
                case "isFirst": return row == 1 && count > 0;
                case "isLast": return row == count && count > 0;
                case "isAfterLast": return row > count && count > 0;
                case "getType": return ResultSet.TYPE_FORWARD_ONLY;
                case "getStatement": return command.self;
                case "getMetaData": return new Columns(this).as(ResultSetMetaData.class);
                default:
                    if (!name.startsWith("get") || args.length == 0) return unsupported(name);
                    if (row < 1 || row > count) throw new SQLException("Invalid operation: no current row", "24000", -4476);
                    byte[] cell = reply[NAMES + row * width + column(args[0]) - 1];
                    wasNull = cell.length == 0;
                    try {
                        Object value = decode(cell, args[args.length - 1] instanceof Class ? (Class<?>) args[1] : result, name);
                        return name.equals("getBigDecimal") && args.length == 2 && !wasNull ? scaled(value, (Integer) args[1]) : value;
                    } catch (IllegalArgumentException | ArithmeticException misfit) {
                        throw new SQLDataException("Invalid data conversion", "42815", -4461, misfit);
                    }
            }
        }

        /** JDBC leaves the rounding to each driver. */
        Object scaled(Object value, int scale) throws SQLException {
            BigDecimal number = (BigDecimal) value;
            return number.stripTrailingZeros().scale() <= scale ? number.setScale(scale) : unsupported("getBigDecimal that loses digits");
        }

        Object decode(byte[] cell, Class<?> type, String method) throws SQLException {
            if (wasNull && !type.isPrimitive()) return null;
            char letter = wasNull ? 'I' : (char) cell[0];
            String text = wasNull ? "0" : new String(cell, 1, cell.length - 1);
            if (type == Object.class) {
                Class<?>[] own = {Integer.class, Long.class, BigDecimal.class, Date.class, Time.class, Timestamp.class, String.class};
                type = own["ILNDTSC".indexOf(letter)];
            }
            if (type == String.class) return text;
            if (type == byte[].class) return text.getBytes();
            text = text.trim();
            switch (type.getSimpleName()) {
                case "BigDecimal": return new BigDecimal(text);
                case "int": case "Integer": return new BigDecimal(text).toBigInteger().intValueExact();
                case "long": case "Long": return new BigDecimal(text).toBigInteger().longValueExact();
                case "short": case "Short": return new BigDecimal(text).toBigInteger().shortValueExact();
                case "double": case "Double": return Double.valueOf(text);
                case "float": case "Float": return Float.valueOf(text);
                case "boolean": case "Boolean":
                    if (letter != 'C' || text.matches("[01]")) return new BigDecimal(text).signum() != 0;
                    return unsupported(method + " of a text other than 0 and 1");
                case "Date": return Date.valueOf(text.split(" ")[0]);
                case "LocalDate": return Date.valueOf(text.split(" ")[0]).toLocalDate();
                case "Time": return Time.valueOf(text.replaceAll(".* |\\.\\d+$", ""));
                case "LocalTime": return Time.valueOf(text).toLocalTime();
                case "Timestamp": return Timestamp.valueOf(letter == 'D' ? text + " 00:00:00" : letter == 'T' ? "1970-01-01 " + text : text);
                case "LocalDateTime": return Timestamp.valueOf(text).toLocalDateTime();
                default: return unsupported(method);
            }
        }
    }

    private static final class Columns extends Part {
        final Rows rows;

        Columns(Rows rows) { this.rows = rows; }

        @Override
        Object call(String name, Object[] args, Class<?> result) throws SQLException {
            switch (name) {
                case "getColumnCount": return rows.width;
                case "getColumnName": case "getColumnLabel": return rows.name(rows.column(args[0]));
                default: return unsupported(name);
            }
        }
    }
}

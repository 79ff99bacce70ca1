import java.math.BigDecimal;
import java.sql.*;
import java.util.Arrays;

/** Holds the driver to the documentation of java.sql. It prints A, or fails at the line of the first disagreement. */
public class Contract {
    static final String ALL = "SELECT id, amount, tag AS Label, stamp FROM w ORDER BY id";

    interface Step { void run() throws SQLException; }

    static void is(Object actual, String expected) {
        if (!String.valueOf(actual).equals(expected)) throw new AssertionError(actual + " is not " + expected);
    }

    static SQLException fails(Step step) {
        try {
            step.run();
        } catch (SQLException expected) {
            return expected;
        }
        throw new AssertionError("no exception");
    }

    public static void main(String[] args) throws SQLException {
        Connection db = DriverManager.getConnection(System.getenv("DB_URL"));
        is(db.getAutoCommit(), "true");
        fails(db::commit);
        fails(db::rollback);
        fails(db::setSavepoint);
        db.setAutoCommit(false);
        db.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
        is(db.getTransactionIsolation(), "8");
        closeCursors(db);
        db.createStatement().execute("DELETE FROM w");
        write(db);
        read(db);
        db.rollback();

        Statement left = db.createStatement();
        ResultSet rows = left.executeQuery(ALL);
        db.close();
        db.close();
        is(db.isValid(0) + " " + left.isClosed(), "false true");
        fails(rows::next);
        System.out.println("A");
    }

    static void closeCursors(Connection db) throws SQLException {
        Statement plain = db.createStatement();
        ResultSet first = plain.executeQuery(ALL), second = plain.executeQuery(ALL);
        is(first.isClosed() + " " + second.isClosed() + " " + plain.getUpdateCount(), "true false -1");
        is(plain.getMoreResults() + " " + second.isClosed(), "false true");

        ResultSet held = plain.executeQuery(ALL);
        ResultSet loose = db.prepareStatement(ALL, ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_READ_ONLY,
                ResultSet.CLOSE_CURSORS_AT_COMMIT).executeQuery();
        db.commit();
        is(held.isClosed() + " " + loose.isClosed(), "false true");
        db.rollback();
        fails(held::next);

        plain.closeOnCompletion();
        plain.executeQuery(ALL).close();
        is(plain.isClosed(), "true");
    }

    static void write(Connection db) throws SQLException {
        PreparedStatement insert = db.prepareStatement("INSERT INTO w (id, amount) VALUES (?, ?)");
        fails(() -> insert.setInt(0, 1));
        insert.setInt(1, 1);
        insert.setInt(3, 1);
        fails(insert::executeUpdate);
        fails(() -> insert.executeUpdate("DELETE FROM w"));
        insert.clearParameters();
        insert.setObject(2, "0", Types.DECIMAL, 2);
        for (int id : new int[] {1, 1, 2}) {
            insert.setObject(1, id, JDBCType.INTEGER);
            insert.addBatch();
        }
        BatchUpdateException duplicate = (BatchUpdateException) fails(insert::executeBatch);
        is(Arrays.toString(duplicate.getUpdateCounts()) + duplicate.getSQLState() + duplicate.getErrorCode(), "[1, -3, 1]23505-803");
        is(insert.executeBatch().length, "0");

        PreparedStatement update = db.prepareStatement("UPDATE w SET amount = ?, tag = ?, stamp = ? WHERE id = 2");
        update.setBigDecimal(1, new BigDecimal("-10.5"));
        update.setObject(2, 1, Types.CHAR);
        update.setObject(3, java.time.LocalDateTime.parse("2024-02-29T12:34:56.789"));
        is(update.executeUpdate(), "1");

        Savepoint named = db.setSavepoint("before");
        fails(named::getSavepointId);
        Statement plain = db.createStatement();
        plain.addBatch("DELETE FROM w");
        plain.addBatch(ALL);
        is(Arrays.toString(((BatchUpdateException) fails(plain::executeBatch)).getUpdateCounts()), "[2, -3]");
        db.rollback(named);
    }

    @SuppressWarnings("deprecation")
    static void read(Connection db) throws SQLException {
        ResultSet rows = db.createStatement().executeQuery(ALL);
        is(rows.getMetaData().getColumnLabel(3) + rows.findColumn("label"), "LABEL3");
        fails(() -> rows.getInt(1));
        rows.next();
        fails(() -> rows.getInt(0));
        is(rows.getInt(3) + " " + rows.wasNull() + " " + rows.getObject(3, Integer.class), "0 true null");
        is(rows.getBoolean("amount") + " " + rows.wasNull(), "false false");
        rows.next();
        Object[] types = {rows.getObject(1), rows.getObject(2), rows.getObject(3), rows.getObject(4)};
        is(Arrays.stream(types).map(it -> it.getClass().getSimpleName()).toList(), "[Integer, BigDecimal, String, Timestamp]");
        is(rows.getBigDecimal(2) + " " + rows.getBigDecimal(2, 3) + " " + rows.getInt(2), "-10.50 -10.500 -10");
        is(rows.getString(3) + rows.getBoolean(3), "1  true");
        is(rows.getDate(4) + " " + rows.getTime(4) + " " + rows.getTimestamp(4).getNanos(), "2024-02-29 12:34:56 789000000");
        // Left to the driver
        is(rows.next() + " " + rows.getRow(), "false 0");
    }
}

import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.StringJoiner;

/**
 * Runs each line of its input in an embedded Hive. It answers with one line, in the file that its argument
 * names: "ok" and the result's first column, with tabs, or else the error.
 */
public class Statements {
  public static void main(String[] args) throws Exception {
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (PrintStream answers = new PrintStream(new FileOutputStream(args[0]), true, "UTF-8");
        Connection hive = DriverManager.getConnection("jdbc:hive2://")) {
      for (String line; (line = lines.readLine()) != null; ) {
        answers.println(run(hive, line).replace('\n', ' '));
      }
    }
    System.exit(0);
  }

  static String run(Connection hive, String sql) {
    StringJoiner answer = new StringJoiner("\t").add("ok");
    try (Statement statement = hive.createStatement()) {
      if (statement.execute(sql)) {
        for (ResultSet rows = statement.getResultSet(); rows.next(); ) {
          answer.add(rows.getString(1));
        }
      }
    } catch (SQLException error) {
      return error.toString();
    }
    return answer.toString();
  }
}

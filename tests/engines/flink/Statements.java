import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.types.Row;

/** Runs Flink SQL in this process. Each line of its input is a request, and each line of its output a reply. */
public class Statements {
  /** The reply has the rows of the last statement, unless that is to go on in the background. */
  public static class Request {
    public Map<String, String> settings;
    public List<String> statements;
    public boolean background;
  }

  public static void main(String[] args) throws Exception {
    var json = new ObjectMapper();
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var replies = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    for (String line; (line = requests.readLine()) != null; ) {
      Object reply;
      try {
        reply = Map.of("rows", run(json.readValue(line, Request.class)));
      } catch (Exception e) {
        var trace = new StringWriter();
        e.printStackTrace(new PrintWriter(trace));
        reply = Map.of("error", trace.toString());
      }
      replies.println(json.writeValueAsString(reply));
    }
    System.exit(0);
  }

  static List<Object> run(Request request) {
    var tables = TableEnvironment.create(Configuration.fromMap(request.settings));
    TableResult result = null;
    for (String statement : request.statements) {
      result = tables.executeSql(statement);
    }
    var rows = new ArrayList<Object>();
    if (!request.background) {
      result.collect().forEachRemaining(row -> rows.add(plain(row)));
    }
    return rows;
  }

  /** Returns maps and lists, with a value's exact text wherever JSON has no type for it. */
  static Object plain(Object value) {
    if (value instanceof Row row && row.getFieldNames(true) != null) {
      var fields = new HashMap<String, Object>();
      row.getFieldNames(true).forEach(name -> fields.put(name, plain(row.getField(name))));
      return fields;
    }
    if (value instanceof Map<?, ?> map) {
      var entries = new HashMap<Object, Object>();
      map.forEach((key, item) -> entries.put(key, plain(item)));
      return entries;
    }
    if (value instanceof Object[] array) {
      return Arrays.stream(array).map(Statements::plain).toList();
    }
    if (value instanceof byte[] bytes) {
      return HexFormat.of().formatHex(bytes);
    }
    boolean inJson = value == null || value instanceof Boolean || value instanceof Integer || value instanceof Long;
    return inJson ? value : value.toString();
  }
}

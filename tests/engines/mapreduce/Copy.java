import java.io.File;
import java.io.IOException;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;
import org.apache.iceberg.Files;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.io.FileAppender;
import org.apache.iceberg.mr.Catalogs;
import org.apache.iceberg.mr.InputFormatConfig;
import org.apache.iceberg.mr.mapreduce.IcebergInputFormat;
import org.apache.iceberg.parquet.Parquet;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.hadoop.example.ExampleInputFormat;
import org.apache.parquet.hadoop.example.ExampleOutputFormat;
import org.apache.parquet.hadoop.util.HadoopInputFile;

/**
 * Runs a job for each pair of arguments, which copies the rows of a source into a folder of Parquet files.
 * A source is a URL of a folder, or TABLE@REF in the catalog.
 */
public class Copy extends Configured implements Tool {
  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Copy(), args));
  }

  @Override
  public int run(String[] args) throws Exception {
    for (int i = 0; i < args.length; i += 2) {
      Job job = Job.getInstance(getConf());
      if (args[i].startsWith("file:")) {
        fromFolder(job, new Path(args[i]), args[i + 1]);
      } else {
        fromTable(job, args[i].split("@"), args[i + 1]);
      }
      job.setNumReduceTasks(0);
      if (!job.waitForCompletion(false)) {
        return 1;
      }
    }
    return 0;
  }

  static void fromFolder(Job job, Path folder, String output) throws IOException {
    job.setInputFormatClass(ExampleInputFormat.class);
    ExampleInputFormat.addInputPath(job, folder);
    job.setOutputFormatClass(ExampleOutputFormat.class);
    ExampleOutputFormat.setOutputPath(job, new Path(output));
    var first = folder.getFileSystem(job.getConfiguration()).listStatus(folder)[0];
    try (var file = ParquetFileReader.open(HadoopInputFile.fromStatus(first, job.getConfiguration()))) {
      ExampleOutputFormat.setSchema(job, file.getFileMetaData().getSchema());
    }
  }

  static void fromTable(Job job, String[] source, String output) {
    var input = IcebergInputFormat.configure(job).readFrom(TableIdentifier.parse(source[0]));
    var table = Catalogs.loadTable(job.getConfiguration());
    var snapshot = table.snapshot(source[1]);
    input.snapshotId(snapshot.snapshotId()).schema(table.schemas().get(snapshot.schemaId()));
    job.setMapperClass(RecordWriter.class);
    job.setOutputFormatClass(NullOutputFormat.class);
    job.getConfiguration().set("output", output);
  }

  /** Writes its records itself, as Iceberg has no output format for this API. */
  public static class RecordWriter extends Mapper<Void, Record, Void, Void> {
    private FileAppender<Record> file;

    @Override
    protected void map(Void key, Record row, Context context) throws IOException {
      if (file == null) {
        var path = new File(context.getConfiguration().get("output"), context.getTaskAttemptID() + ".parquet");
        file =
            Parquet.write(Files.localOutput(path))
                .schema(InputFormatConfig.tableSchema(context.getConfiguration()))
                .createWriterFunc(GenericParquetWriter::create)
                .build();
      }
      file.add(row);
    }

    @Override
    protected void cleanup(Context context) throws IOException {
      if (file != null) {
        file.close();
      }
    }
  }
}

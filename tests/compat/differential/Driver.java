// Real Hadoop in one JVM. Each line of stdin is a JSON request, and each gets one line of JSON on stdout.
// Bytes travel as Latin-1 strings.

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ReflectionUtils;
import org.apache.hadoop.util.ToolRunner;

public class Driver {
  static class Request {
    String action, path, content, codec, compression, keyClass, valueClass;
    String[] args;
    String[][] records;
    boolean sequence;
  }

  /** Without its native library, Hadoop would start a `chmod` for every file. */
  public static class LocalFiles extends org.apache.hadoop.fs.LocalFileSystem {
    public LocalFiles() {
      super(new RawLocalFileSystem() {
        @Override
        public void setPermission(Path path, FsPermission permission) throws IOException {
          String bits = permission.getUserAction().SYMBOL + permission.getGroupAction().SYMBOL
              + permission.getOtherAction().SYMBOL;
          java.nio.file.Files.setPosixFilePermissions(
              pathToFile(path).toPath(), java.nio.file.attribute.PosixFilePermissions.fromString(bits));
        }
      });
    }
  }

  static class CountedJob extends StreamJob {
    Map<String, Long> counters() throws IOException {
      Map<String, Long> totals = new TreeMap<>();
      for (Counters.Group group : running_.getCounters()) {
        group.forEach(counter -> totals.put(counter.getDisplayName(), counter.getValue()));
      }
      return totals;
    }
  }

  static final Configuration CONF = new Configuration();

  public static void main(String[] scratch) throws Exception {
    PrintStream answers = new PrintStream(System.out, true, UTF_8);
    System.setOut(System.err);
    CONF.setClass("fs.file.impl", LocalFiles.class, org.apache.hadoop.fs.FileSystem.class);
    // A cached file system would keep the block size of the first job.
    CONF.setBoolean("fs.file.impl.disable.cache", true);
    CONF.set("hadoop.tmp.dir", scratch[0]);
    CONF.set("mapreduce.jobtracker.staging.root.dir", scratch[0] + "/staging");
    CONF.setInt("mapreduce.task.io.sort.mb", 2);
    CONF.setInt("mapreduce.client.completion.pollinterval", 20);
    CONF.setInt("mapreduce.client.progressmonitor.pollinterval", 20);
    Gson json = new Gson();
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      Request request = json.fromJson(line, Request.class);
      try {
        answers.println(json.toJson(switch (request.action) {
          case "run" -> run(request);
          case "read" -> request.sequence ? readSequence(request) : read(request);
          default -> request.records == null ? write(request) : writeSequence(request);
        }));
      } catch (Exception | LinkageError error) {
        error.printStackTrace();
        answers.println(json.toJson(Map.of("error", error.toString())));
      }
    }
    System.exit(0);
  }

  static Object run(Request request) throws Exception {
    CountedJob job = new CountedJob();
    int status = ToolRunner.run(new Configuration(CONF), job, request.args);
    return Map.of("succeeded", status == 0, "counters", status == 0 ? job.counters() : Map.of());
  }

  static CompressionCodec codecOf(String path) {
    return new CompressionCodecFactory(CONF).getCodec(new Path(path));
  }

  static Object read(Request request) throws IOException {
    CompressionCodec codec = codecOf(request.path);
    try (InputStream file = new FileInputStream(request.path);
        InputStream plain = codec == null ? file : codec.createInputStream(file)) {
      String content = new String(plain.readAllBytes(), ISO_8859_1);
      return Map.of("header", "", "records", content.isEmpty() ? new String[0] : content.split("(?<=\n)"));
    }
  }

  static Object write(Request request) throws IOException {
    CompressionCodec codec = codecOf(request.path);
    try (OutputStream file = new FileOutputStream(request.path);
        OutputStream plain = codec == null ? file : codec.createOutputStream(file)) {
      plain.write(request.content.getBytes(ISO_8859_1));
    }
    return Map.of();
  }

  static Object readSequence(Request request) throws IOException {
    try (var reader = new SequenceFile.Reader(CONF, SequenceFile.Reader.file(new Path(request.path)))) {
      Writable key = (Writable) ReflectionUtils.newInstance(reader.getKeyClass(), CONF);
      Writable value = (Writable) ReflectionUtils.newInstance(reader.getValueClass(), CONF);
      List<String> records = new ArrayList<>();
      while (reader.next(key, value)) {
        records.add(new String(WritableUtils.toByteArray(key, value), ISO_8859_1));
      }
      String codec = reader.isCompressed() ? reader.getCompressionCodec().getClass().getName() : "";
      String header = String.join(
          " ", reader.getKeyClassName(), reader.getValueClassName(), reader.getCompressionType().name(), codec);
      return Map.of("header", header, "records", records);
    }
  }

  static Writable parse(String name, String serialized) throws Exception {
    Writable writable = (Writable) ReflectionUtils.newInstance(Class.forName(name), CONF);
    writable.readFields(new DataInputStream(new ByteArrayInputStream(serialized.getBytes(ISO_8859_1))));
    return writable;
  }

  static Object writeSequence(Request request) throws Exception {
    try (var writer = SequenceFile.createWriter(
        CONF,
        SequenceFile.Writer.file(new Path(new File(request.path).toURI())),
        SequenceFile.Writer.keyClass(Class.forName(request.keyClass)),
        SequenceFile.Writer.valueClass(Class.forName(request.valueClass)),
        SequenceFile.Writer.compression(
            SequenceFile.CompressionType.valueOf(request.compression),
            (CompressionCodec) ReflectionUtils.newInstance(Class.forName(request.codec), CONF)))) {
      for (String[] record : request.records) {
        writer.append(parse(request.keyClass, record[0]), parse(request.valueClass, record[1]));
      }
    }
    return Map.of();
  }
}

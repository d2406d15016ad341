import java.io.File;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.mapreduce.v2.MiniMRYarnCluster;

/** Runs HDFS, YARN and a job history server until it is killed. Arguments: state folder, Hadoop's folder. */
public class MiniCluster {
  public static void main(String[] arguments) {
    try {
      start(Path.of(arguments[0]), arguments[1]);
    } catch (Throwable error) {
      error.printStackTrace();
      Runtime.getRuntime().halt(1); // The daemons that did start would keep the JVM alive.
    }
  }

  static void start(Path state, String home) throws Exception {
    Configuration conf = new Configuration();
    conf.set("hadoop.tmp.dir", state.resolve("tmp").toString());
    conf.set("dfs.replication", "1");
    conf.set("yarn.nodemanager.disk-health-checker.enable", "false");
    conf.set("yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", "100");
    conf.set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "100");
    conf.set("yarn.scheduler.minimum-allocation-mb", "512");
    conf.set("yarn.scheduler.capacity.maximum-am-resource-percent", "0.5");
    conf.set("yarn.scheduler.capacity.root.queues", "default");
    conf.set("yarn.scheduler.capacity.root.default.capacity", "100");
    conf.set("yarn.app.mapreduce.am.resource.mb", "1024");
    conf.set("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", "100");
    conf.set("mapreduce.client.completion.pollinterval", "200");
    conf.set("mapreduce.client.progressmonitor.pollinterval", "200");

    String java = "JAVA_HOME=" + System.getProperty("java.home");
    String options = "-Djava.net.preferIPv4Stack=true -XX:TieredStopAtLevel=1 -XX:+UseSerialGC";
    conf.set("mapreduce.application.classpath", home + "/lib/*");
    conf.set("yarn.app.mapreduce.am.admin.user.env", java + ",LD_PRELOAD=" + home + "/loopback.so");
    conf.set("yarn.app.mapreduce.am.admin-command-opts", options);
    conf.set("mapreduce.admin.user.env", java);
    conf.set("mapreduce.admin.map.child.java.opts", options);
    conf.set("mapreduce.admin.reduce.child.java.opts", options);

    MiniDFSCluster hdfs = new MiniDFSCluster.Builder(conf, new File(state.toFile(), "hdfs")).build();
    hdfs.waitActive();
    hdfs.getFileSystem().mkdirs(hdfs.getFileSystem().getHomeDirectory());
    MiniMRYarnCluster yarn = new MiniMRYarnCluster("yarn");
    yarn.init(conf);
    yarn.start();
    publish(yarn.getConfig(), state);
  }

  /** Writes what differs from the defaults. The file's arrival tells that the cluster is up. */
  static void publish(Configuration conf, Path state) throws Exception {
    Configuration site = new Configuration(false);
    for (var property : conf) {
      String[] sources = conf.getPropertySources(property.getKey());
      if (sources == null || !sources[0].endsWith("-default.xml")) {
        site.set(property.getKey(), property.getValue());
      }
    }
    site.unset("yarn.is.minicluster"); // Clients should act as they do on a real cluster.
    Path draft = state.resolve("site.xml");
    try (OutputStream out = Files.newOutputStream(draft)) {
      site.writeXml(out);
    }
    Path folder = Files.createDirectories(state.resolve("conf"));
    // Each site file overrides only the defaults that were loaded before it.
    for (String name : new String[] {"hdfs", "yarn", "mapred", "core"}) {
      Files.createLink(folder.resolve(name + "-site.xml"), draft);
    }
  }
}

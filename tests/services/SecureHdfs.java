import java.io.File;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Runs HDFS with Kerberos and two name nodes until it is killed. Argument: state folder.
 *
 * <p>A test gives an order by making a file of its name there, which is removed once it has been carried out.
 */
public class SecureHdfs {
  public static void main(String[] arguments) {
    try {
      Path state = Path.of(arguments[0]);
      obey(start(state), state);
    } catch (Throwable error) {
      error.printStackTrace();
      Runtime.getRuntime().halt(1); // The daemons that did start would keep the JVM alive.
    }
  }

  static MiniDFSCluster start(Path state) throws Exception {
    Configuration site = new Configuration(false);
    site.set("hadoop.security.authentication", "kerberos");
    site.set("hadoop.rpc.protection", "privacy");
    site.set("dfs.data.transfer.protection", "privacy");
    site.set("dfs.replication", "1");
    site.set("dfs.namenode.kerberos.principal", "hdfs/localhost@STREAMRUN.TEST");

    Configuration conf = new Configuration();
    site.forEach(property -> conf.set(property.getKey(), property.getValue()));
    conf.set("hadoop.tmp.dir", state.resolve("tmp").toString());
    conf.set("dfs.datanode.kerberos.principal", "hdfs/localhost@STREAMRUN.TEST");
    conf.set("dfs.web.authentication.kerberos.principal", "HTTP/localhost@STREAMRUN.TEST");
    conf.set("dfs.namenode.keytab.file", state.resolve("hdfs.keytab").toString());
    conf.set("dfs.datanode.keytab.file", state.resolve("hdfs.keytab").toString());
    conf.set("dfs.block.access.token.enable", "true");
    conf.set("ignore.secure.ports.for.testing", "true");
    conf.set("dfs.heartbeat.interval", "1s");
    UserGroupInformation.setConfiguration(conf);

    MiniDFSCluster hdfs =
        new MiniDFSCluster.Builder(conf, new File(state.toFile(), "hdfs"))
            .nnTopology(MiniDFSNNTopology.simpleHATopology())
            .build();
    hdfs.transitionToActive(0);
    hdfs.waitActive();
    // Everybody may write in /tmp, but not move the folder that belongs to HDFS itself.
    var files = hdfs.getFileSystem(0);
    files.mkdirs(new org.apache.hadoop.fs.Path("/tmp/theirs"));
    files.setPermission(new org.apache.hadoop.fs.Path("/tmp"), new FsPermission((short) 01777));

    site.set("fs.defaultFS", "hdfs://pair");
    site.set("dfs.nameservices", "pair");
    site.set("dfs.ha.namenodes.pair", "nn0, nn1");
    for (int node = 0; node < 2; node++) {
      site.set("dfs.namenode.rpc-address.pair.nn" + node, "localhost:" + hdfs.getNameNodePort(node));
    }
    Path draft = state.resolve("site.xml");
    try (OutputStream out = Files.newOutputStream(draft)) {
      site.writeXml(out);
    }
    Files.move(draft, Files.createDirectories(state.resolve("conf")).resolve("core-site.xml"));
    return hdfs;
  }

  static void obey(MiniDFSCluster hdfs, Path state) throws Exception {
    int last = 0; // The one that is active, or was so last.
    MiniDFSCluster.DataNodeProperties dataNode = null;
    while (true) {
      Thread.sleep(50);
      if (Files.exists(state.resolve("stop-data-node"))) {
        dataNode = hdfs.stopDataNode(0);
        Files.delete(state.resolve("stop-data-node"));
      }
      if (Files.exists(state.resolve("start-data-node"))) {
        hdfs.restartDataNode(dataNode, true);
        Files.delete(state.resolve("start-data-node"));
      }
      if (Files.exists(state.resolve("stop-active"))) {
        hdfs.shutdownNameNode(last);
        Files.delete(state.resolve("stop-active"));
      }
      if (Files.exists(state.resolve("fail-over"))) {
        hdfs.transitionToActive(1 - last);
        Files.delete(state.resolve("fail-over"));
        hdfs.restartNameNode(last, false);
        last = 1 - last;
      }
    }
  }
}

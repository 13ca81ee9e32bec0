import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** HDFS and YARN on loopback. Once they are up, conf/ in the working folder has their settings. */
public class Cluster {
  public static void main(String[] arguments) throws Exception {
    Thread.currentThread()
        .setUncaughtExceptionHandler(
            (thread, error) -> {
              error.printStackTrace();
              System.exit(1);
            });
    org.apache.log4j.BasicConfigurator.configure();
    org.apache.log4j.Logger.getRootLogger().setLevel(org.apache.log4j.Level.WARN);
    YarnConfiguration settings = new YarnConfiguration();
    settings.set("dfs.blocksize", "1m");
    settings.set("yarn.nodemanager.disk-health-checker.enable", "false");
    settings.set("yarn.nodemanager.vmem-check-enabled", "false");
    settings.set("yarn.scheduler.capacity.maximum-am-resource-percent", "1");
    settings.set("yarn.scheduler.capacity.root.queues", "default");
    settings.set("yarn.scheduler.capacity.root.default.capacity", "100");

    MiniDFSCluster hdfs =
        new MiniDFSCluster.Builder(settings, new File("hdfs")).numDataNodes(2).build();
    hdfs.waitActive();
    MiniYARNCluster yarn = new MiniYARNCluster("keyfold", 2, 1, 1);
    yarn.init(settings);
    yarn.start();
    yarn.waitForNodeManagersToConnect(60_000);

    Configuration client = new Configuration(false);
    client.set("fs.defaultFS", "hdfs://127.0.0.1:" + hdfs.getNameNodePort());
    for (String name : new String[] {"address", "scheduler.address", "webapp.address"}) {
      String key = "yarn.resourcemanager." + name;
      client.set(key, yarn.getConfig().get(key));
    }
    Path unfinished = Files.createDirectory(Path.of("unfinished"));
    for (String name : new String[] {"core-site.xml", "yarn-site.xml"}) {
      try (var file = Files.newOutputStream(unfinished.resolve(name))) {
        client.writeXml(file);
      }
    }
    Files.move(unfinished, Path.of("conf"));
    Thread.currentThread().join();
  }
}

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.table.api.TableEnvironment;

/** A JobManager and a TaskManager in one process, which run the given scripts. Arguments: PORT FILE... */
public class FlinkCluster {
    public static void main(String[] arguments) throws Exception {
        var settings = Configuration.fromMap(Map.of("rest.port", arguments[0], "rest.bind-port", arguments[0]));
        for (var key : "rest.address rest.bind-address jobmanager.bind-host taskmanager.bind-host".split(" ")) {
            settings.setString(key, "127.0.0.1");
        }
        var shape = new MiniClusterConfiguration.Builder().setConfiguration(settings).setNumSlotsPerTaskManager(8);
        new MiniCluster(shape.build()).start();

        settings.setString("execution.target", "remote");
        for (int file = 1; file < arguments.length; file++) {
            var tables = TableEnvironment.create(settings);
            for (var statement : Files.readString(Path.of(arguments[file])).split(";\n\n")) {
                var quoted = statement.split("'");
                if (statement.startsWith("SET ")) {
                    tables.getConfig().set(quoted[1], quoted[3]);
                } else {
                    tables.executeSql(statement);
                }
            }
        }
        System.out.println("All jobs are submitted");
        Thread.currentThread().join();
    }
}

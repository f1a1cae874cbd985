// A profiling workload: runs the Java compiler on a source file repeatedly.
import javax.tools.ToolProvider;

public class Recompile {
    public static void main(String[] arguments) {
        long end = System.currentTimeMillis() + 1000 * Long.parseLong(arguments[0]);
        while (System.currentTimeMillis() < end) {
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", ".", arguments[1]) != 0) {
                System.exit(1);
            }
        }
    }
}

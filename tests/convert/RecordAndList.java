// usage: RecordAndList FILE. Records a short workload to FILE. Then prints each event, as the JDK
// reads it: its value's name, the amount, the Unix time, the thread ID and the stack.
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

public class RecordAndList {
    static void recordWorkload(Path path) throws Exception {
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(1));
            recording.enable("jdk.ObjectAllocationInNewTLAB").withStackTrace();
            recording.enable("jdk.ThreadPark").withStackTrace().withoutThreshold();
            recording.enable("jdk.InitialEnvironmentVariable");
            recording.start();
            TreeMap<String, Integer> counts = new TreeMap<>();
            for (int i = 0; i < 500_000; i++) {
                counts.merge(Integer.toString(i % 9973), 1, Integer::sum);
            }
            LockSupport.parkNanos(1_000_000);
            recording.dump(path);
        }
    }

    static void printEvent(RecordedEvent event, String value, long amount, String threadField) {
        StringBuilder stack = new StringBuilder();
        if (event.getStackTrace() != null) {
            for (RecordedFrame frame : event.getStackTrace().getFrames()) {
                String className = frame.getMethod().getType().getName();
                stack.insert(0, ";" + className + "." + frame.getMethod().getName());
            }
            stack.insert(0, event.getStackTrace().isTruncated() ? ";[Truncated]" : "");
        }
        long time = Duration.between(Instant.EPOCH, event.getEndTime()).toNanos();
        System.out.println(value + " " + amount + " " + time + " "
            + event.getThread(threadField).getOSThreadId() + " "
            + (stack.length() > 0 ? stack.substring(1) : "[No stack]"));
    }

    public static void main(String[] arguments) throws Exception {
        Path path = Path.of(arguments[0]);
        recordWorkload(path);
        for (RecordedEvent event : RecordingFile.readAllEvents(path)) {
            String type = event.getEventType().getName();
            if (type.equals("jdk.ExecutionSample")) {
                printEvent(event, "samples", 1, "sampledThread");
            } else if (type.equals("jdk.ObjectAllocationInNewTLAB")) {
                printEvent(event, "alloc_space", event.getLong("tlabSize"), "eventThread");
            } else if (type.equals("jdk.ThreadPark")) {
                printEvent(event, "park_wait", event.getDuration().toNanos(), "eventThread");
            }
        }
    }
}

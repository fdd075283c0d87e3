import java.util.HashMap;
import java.util.stream.IntStream;

// Compiled code, collections of garbage, null checks and stack overflows by SIGSEGV, and a child.
public class Workers {
  static int depth(int level) {
    return depth(level + 1) + 1;
  }

  static long work(int seed) {
    var names = new HashMap<Integer, String>();
    long sum = 0;
    for (int step = 0; step < 200_000; ++step) {
      names.put(step * seed % 5003, Integer.toString(step));
      try {
        sum += names.get(step % 9973 == 0 ? -1 : 0).length();
      } catch (NullPointerException missing) {
        ++sum;
      }
    }
    try {
      return depth(0);
    } catch (StackOverflowError overflow) {
      return sum;
    }
  }

  public static void main(String[] arguments) throws Exception {
    System.out.println(IntStream.range(1, 5).parallel().mapToLong(Workers::work).sum());
    System.out.println(new ProcessBuilder("sh", "-c", "exit 6").start().waitFor());
  }
}

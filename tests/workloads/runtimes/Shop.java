import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

/** Known Java stacks. Usage: Shop SCENE SECONDS */
public class Shop {
    static volatile long sink;
    static final byte[] DATA = new byte[1 << 18];
    static final ReentrantLock TILL = new ReentrantLock(true);
    static final List<LongUnaryOperator> RULES =
        new ArrayList<>(List.of(x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7));

    static long price(long rounds) {
        long total = 1;
        for (long number = 0; number < rounds; number++)
            total = total * 31 + total / (number + 1);
        return total;
    }

    static long discount(long rounds) {
        return price(rounds) + 1;
    }

    static void checkout() {
        sink = discount(2000);
    }

    static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    /** Short calls, so that many samples find a frame half built. */
    static void calls() {
        long total = fibonacci(12);
        for (int i = 0; i < 200; i++)
            total = RULES.get(i & 3).applyAsLong(total);
        System.arraycopy(DATA, 0, DATA, 4096, 4096 + (int) (total & 63));
        sink = total;
    }

    static void compress() {
        Deflater deflater = new Deflater();
        deflater.setInput(DATA);
        deflater.finish();
        sink = deflater.deflate(new byte[DATA.length]);
        deflater.end();
    }

    static void nap() {
        LockSupport.parkNanos(20_000_000);
    }

    static void pay() {
        TILL.lock();
        nap();
        TILL.unlock();
    }

    static void queue() {
        new Thread(Shop::pay).start();
        pay();
    }

    static void resume() {
        Thread.yield();
        for (int i = 0; i < 100; i++)
            checkout();
    }

    static void serve() {
        for (int i = 0; i < 100; i++)
            resume();
    }

    /** By reflection, since 17 has no virtual threads. */
    static void virtual() {
        try {
            var start = Thread.class.getMethod("startVirtualThread", Runnable.class);
            ((Thread) start.invoke(null, (Runnable) Shop::serve)).join();
        } catch (ReflectiveOperationException | InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void play(String scene) {
        switch (scene) {
            case "checkout" -> checkout();
            case "calls" -> calls();
            case "compress" -> compress();
            case "queue" -> queue();
            case "virtual" -> virtual();
            default -> nap();
        }
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[1]) * 1e9);
        while (System.nanoTime() < end)
            play(arguments[0]);
    }
}

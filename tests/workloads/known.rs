// known.c in Rust, without its time in the C library.
use std::sync::Mutex;
use std::time::Duration;

static KNOWN_LOCK: Mutex<u32> = Mutex::new(0);

#[inline(always)]
fn inner(sink: &mut u32) {
    for i in 0..30_000_000u32 {
        unsafe { std::ptr::write_volatile(sink, std::ptr::read_volatile(sink).wrapping_mul(3) ^ i) };
    }
}

#[inline(never)]
fn leaf(sink: &mut u32) {
    inner(sink);
}

#[inline(never)]
fn outer(sink: &mut u32) {
    leaf(sink);
    unsafe { std::ptr::write_volatile(sink, 1) };
}

#[inline(never)]
fn waiter() {
    *KNOWN_LOCK.lock().unwrap() += 1;
}

#[inline(never)]
fn a_thread_sleeps() -> bool {
    std::fs::read_dir("/proc/self/task").unwrap().any(|task| {
        std::fs::read_to_string(task.unwrap().path().join("stat")).unwrap().contains(") S ")
    })
}

fn main() {
    let mut guard = KNOWN_LOCK.lock().unwrap();
    let thread = std::thread::spawn(waiter);
    outer(&mut guard);
    while !a_thread_sleeps() {
        std::thread::sleep(Duration::from_millis(1));
    }
    std::thread::sleep(Duration::from_millis(30));
    drop(guard);
    thread.join().unwrap();
}

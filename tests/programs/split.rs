// split.c in Rust: two threads, each beneath a callback from libc.
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

type Compare = extern "C" fn(*const c_void, *const c_void) -> i32;

extern "C" {
    fn qsort(base: *mut c_void, count: usize, size: usize, compare: Compare);
    fn clock() -> u64;
}

static MICROSECONDS: AtomicU64 = AtomicU64::new(0);
static SINK: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
fn spin(rounds: u64) {
    let mut value = SINK.load(Relaxed);
    for _ in 0..rounds {
        value = value.wrapping_mul(value).wrapping_add(1);
    }
    SINK.store(value, Relaxed);
}

#[inline(never)]
fn sixty(unit: u64) {
    spin(6 * unit)
}

#[inline(never)]
fn thirty(unit: u64) {
    spin(3 * unit)
}

#[inline(never)]
fn ten(unit: u64) {
    spin(unit)
}

extern "C" fn compare(_: *const c_void, _: *const c_void) -> i32 {
    let mut unit = 12345;
    while unsafe { clock() } < MICROSECONDS.load(Relaxed) {
        unit = 600000 + unit * 7919 % 600011;
        sixty(unit);
        thirty(unit);
        ten(unit);
    }
    0
}

#[inline(never)]
fn descend(depth: u64) {
    let mut locals = [0u32; 75];
    let pointer = locals.as_mut_ptr();
    unsafe { std::arch::asm!("/* {} */", in(reg) pointer) };
    if depth > 1 {
        descend(depth - 1);
    } else {
        unsafe { qsort(pointer.cast(), 2, 4, compare) };
    }
    unsafe { std::arch::asm!("/* {} */", in(reg) pointer) };
}

#[inline(never)]
fn thread_main(depth: u64) {
    descend(depth);
    SINK.store(0, Relaxed);
}

fn main() {
    let number = |i| std::env::args().nth(i).unwrap().parse::<f64>().unwrap();
    MICROSECONDS.store((number(1) * 1e6) as u64, Relaxed);
    let depth = number(2) as u64;
    let threads = [(); 2].map(|_| std::thread::spawn(move || thread_main(depth)));
    for thread in threads {
        thread.join().unwrap();
    }
}

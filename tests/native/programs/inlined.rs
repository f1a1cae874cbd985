// inner is both inlined in outer and compiled out of line.
use std::hint::black_box;

#[inline(always)]
fn inner(n: usize) {
    black_box(n * 3);
}

#[inline(never)]
fn outer(n: usize) {
    inner(n);
    black_box(2);
}

fn main() {
    outer(black_box(1));
    black_box(inner as fn(usize))(2);
}

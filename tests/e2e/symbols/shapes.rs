// Rust functions, inlined and not. It is named, not run.
mod shop {
    pub struct Cart(pub Vec<u64>);

    impl Cart {
        #[inline(always)]
        fn price(item: &u64) -> u64 {
            unsafe { std::ptr::read_volatile(item) * 3 }
        }

        #[inline(never)]
        pub fn total(&self) -> u64 {
            self.0.iter().map(Self::price).sum()
        }
    }
}

fn main() {
    let cart = shop::Cart(std::env::args().map(|word| word.len() as u64).collect());
    println!("{}", cart.total());
}

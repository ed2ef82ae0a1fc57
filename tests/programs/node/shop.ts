// The types leave no lines behind, so the compiled script's are not these.
interface Item {
  name: string;
  price: number;
}

type Cart = {
  items: Item[];
  total: number;
};

declare const process: { cpuUsage(): { user: number } };

function price(cart: Cart, count: number): void {
  let n = cart.total;
  for (let i = 0; i < count; i++) n = (n * 31 + i) % 1000003;
  cart.total = n;
}

export function checkout(cart: Cart): void {
  while (process.cpuUsage().user < 700000) {
    const size = 100000 + cart.total % 100000;
    price(cart, 3 * size); // three quarters

    price(cart, size); // a quarter
  }
}

checkout({ items: [], total: 1 });

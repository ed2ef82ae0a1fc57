// Folded stacks of known shape. A graph lists callees by name.

/**
 *     all         100
 *     main        100
 *     parse 30 | price 60          | 10 of its own
 *     hash  20 | hash 15 | sort 40
 */
export const SHOP = `main;parse 10
main;parse;hash 20
main;price 5
main;price;hash 15
main;price;sort 40
main 10
`;

export const MARKUP = `</script><img src=x onerror=alert(1)><!--"'&amp\\#%+日本語`;

/** One stack, of `level_1` down to `level_DEPTH`, which then splits between two leaves. */
export function deep(depth: number): string {
  const stack = Array.from({ length: depth }, (_, i) => `level_${i + 1}`).join(";");
  return `${stack};left 1\n${stack};right 3\n`;
}

/** More nodes than the page asks for at once. `needle` is among the smallest, beneath `wide`. */
export function wide(): string {
  const small = Array.from({ length: 5000 }, (_, i) => `main;big;part_${i} 3\n`);
  const tiny = Array.from({ length: 499 }, (_, i) => `main;wide;speck_${i} 2\n`);
  return [...small, ...tiny, "main;wide;needle 2\n"].join("");
}

// A call to the canvas for each of thousands of frames is slow. We write them into an image with one
// line of pixels to a row, and stretch each line to its height.

const pixelsByColour = new Map<string, number>();
let scratch: HTMLCanvasElement | undefined;

/** "#rrggbb", as the four bytes of an image's pixel. */
function pixelOf(colour: string): number {
  let pixel = pixelsByColour.get(colour);
  if (pixel === undefined) {
    const bytes = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    pixel = new Int32Array(Uint8Array.of(...bytes, 255).buffer)[0] ?? 0;
    pixelsByColour.set(colour, pixel);
  }
  return pixel;
}

/** All measures are device pixels. */
export class Bars {
  private readonly image: ImageData;
  private readonly pixels: Int32Array;

  constructor(width: number, lines: number) {
    this.image = new ImageData(width, lines);
    this.pixels = new Int32Array(this.image.data.buffer);
  }

  add(line: number, left: number, width: number, colour: string): void {
    const start = line * this.image.width;
    const end = start + Math.min(left + width, this.image.width);
    this.pixels.fill(pixelOf(colour), start + left, end);
  }

  paint(context: CanvasRenderingContext2D, lines: { top: number; height: number }[]): void {
    const { width, height } = this.image;
    const strip = (scratch ??= document.createElement("canvas"));
    if (strip.width !== width) strip.width = width;
    if (strip.height !== height) strip.height = height;
    strip.getContext("2d")?.putImageData(this.image, 0, 0);
    context.imageSmoothingEnabled = false;
    lines.forEach(({ top, height }, line) =>
      context.drawImage(strip, 0, line, width, 1, 0, top, width, height),
    );
  }
}

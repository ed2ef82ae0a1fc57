<?php
// A small web shop: it builds a catalogue, sorts and prices it, and renders a page.

namespace Shop;

final class Product
{
    public function __construct(public string $name, public int $cents, public array $tags)
    {
    }
}

final class Catalogue
{
    public static function load(int $count): array
    {
        $products = [];
        for ($i = 0; $i < $count; $i++) {
            $products[] = new Product("Item <$i>", $i * 7919 % 10007, ['new', "size-$i"]);
        }
        return $products;
    }

    public static function rank(array $products): array
    {
        usort($products, [self::class, 'compare']);
        return $products;
    }

    private static function compare(Product $a, Product $b): int
    {
        return $a->cents <=> $b->cents;
    }
}

final class Pricing
{
    public function instalments(Product $product): float
    {
        $owed = $product->cents;
        for ($month = 0; $month < 240; $month++) {
            $owed = $owed * 1.004 - $product->cents / 200;
        }
        return $owed;
    }
}

final class Page
{
    public function render(array $products, Pricing $pricing): string
    {
        $rows = [];
        foreach ($products as $product) {
            $rows[] = $this->row($product, $pricing->instalments($product));
        }
        return $this->pack(implode("\n", $rows));
    }

    private function row(Product $product, float $owed): string
    {
        $slug = preg_replace('/\W+/', '-', $product->name);
        return sprintf('<tr id="%s"><td>%s<td>%s<td>%s', $slug, htmlspecialchars($product->name),
                       number_format($owed / 100, 2), json_encode($product->tags));
    }

    private function pack(string $html): string
    {
        return gzdeflate($html, 6);
    }
}

function handle(): void
{
    $products = Catalogue::rank(Catalogue::load(mt_rand(1000, 3000)));
    echo strlen((new Page())->render($products, new Pricing())), "\n";
}

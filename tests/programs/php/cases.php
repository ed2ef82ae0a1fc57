<?php
// Programs of known shape. Usage: cases.php CASE [SECONDS [LIBRARY]]

namespace {

function is_running()
{
    // Rounds of one length could fall into step with the sampler.
    $GLOBALS['scale'] = mt_rand(2, 9);
    $usage = getrusage();
    $spent = $usage['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1e6;
    return $spent < (float)($GLOBALS['argv'][2] ?? 1);
}

function spin($count)
{
    $total = 0;
    for ($i = $count * $GLOBALS['scale']; $i > 0; $i--) {
        $total = ($total + $i * $i) % 7919;
    }
    return $total;
}

function sixty()
{
    spin(6000);
}

function thirty()
{
    spin(3000);
}

function ten()
{
    spin(1000);
}

function split()
{
    while (is_running()) {
        sixty();
        thirty();
        ten();
    }
}

function compress()
{
    $data = bin2hex(random_bytes(1 << 16));
    while (is_running()) {
        function_exists('gzdeflate') ? gzdeflate($data, 9) : extension_deflate($data);
    }
}

function inner()
{
    spin(5000);
}

function callback()
{
    while (is_running()) {
        extension_call($GLOBALS['argv'][3], 'inner');
    }
}

function lines()
{
    while (is_running()) {
        spin(7500);  // three quarters

        spin(2500);  // a quarter
    }
}

function recurse($depth)
{
    if ($depth > 1) {
        return recurse($depth - 1) + 1;
    }
    while (is_running()) {
        spin(5000);
    }
    return 0;
}

function recursion()
{
    recurse(900);
}

function endless()
{
    recurse(5000);
}

function call_red($number)
{
    eval("function red_$number() { spin(3000); } red_$number();");
}

function call_tan($number)
{
    eval("function tan_$number() { spin(3000); } tan_$number();");
}

function churn()
{
    for ($number = 100000; is_running(); $number++) {
        call_red($number);
        call_tan($number);
    }
}

function eval_red()
{
    eval('(function () { spin(500); })();');  // red
}

function eval_tan()
{
    eval('(function () { spin(500); })();');  // tan
}

function evals()
{
    while (is_running()) {
        eval_red();
        eval_tan();
    }
}

function hot_lines($text)
{
    for ($i = 0; $i < 300; $i++) {
        strlen(dechex($i));  // stores its place
        $copy = $text . $i;  // copies, and stores nothing
    }
}

function leaf_lines()
{
    $text = str_repeat('x', 1 << 17);
    while (is_running()) {
        hot_lines($text);
    }
}

function names()
{
    file_put_contents('part.php', '<?php spin(2000);');
    $cart = new Shop\Cart();
    $anonymous = new class {
        public function work()
        {
            spin(2000);
        }
    };
    while (is_running()) {
        $cart->total();
        Shop\Cart::load();
        $cart->missing();
        Shop\tax();
        $anonymous->work();
    }
}

function compare($a, $b)
{
    return $a <=> $b;
}

function sorting()
{
    $numbers = range(1, 2000);
    while (is_running()) {
        shuffle($numbers);
        usort($numbers, 'compare');
    }
}

function mapping()
{
    $texts = [bin2hex(random_bytes(1 << 16))];
    while (is_running()) {
        array_map(function_exists('gzdeflate') ? 'gzdeflate' : 'extension_deflate', $texts);
    }
}

function produce()
{
    while (is_running()) {
        yield spin(2000);
    }
}

function relay()
{
    yield from produce();  // waits

    yield 0;
}

function pipeline($source)
{
    yield from $source;
}

function generators()
{
    $shared = relay();
    $other = pipeline($shared);
    $other->current();
    foreach (pipeline(pipeline($shared)) as $_) {
    }
}

function task()
{
    while (true) {
        extension_call($GLOBALS['argv'][3], 'inner');
        Fiber::suspend();
    }
}

function schedule()
{
    $fiber = new Fiber('task');
    $fiber->start();
    while (is_running()) {
        $fiber->resume();
    }
}

function fibers()
{
    usleep(300000);  // until the walker is in place, nothing knows where a fiber's stack ends
    (new Fiber('schedule'))->start();
}

class Temporary
{
    public function __destruct()
    {
        extension_call($GLOBALS['argv'][3], 'inner');
    }
}

function hold()
{
    $held = new Temporary();
    return $held instanceof Countable;
}

function destructors()
{
    while (is_running()) {
        extension_call($GLOBALS['argv'][3], 'hold');
    }
}

function garbage()
{
    while (is_running()) {
        for ($i = 0; $i < 10000; $i++) {
            $node = new stdClass();
            $node->self = $node;
        }
    }
}

function patterns()
{
    $text = str_repeat('ab cd ef ', 5000);
    while (is_running()) {
        $found = preg_match('/(\w+) (\w+) \d+\1/', $text);
    }
    return $found;
}

function await_input()
{
    echo "stuck\n";
    fgets(STDIN);  // hangs
}

function hang()
{
    extension_call($GLOBALS['argv'][3], 'await_input');
}

function hang_in_fiber()
{
    (new Fiber('hang'))->start();
}

function main()
{
    $GLOBALS['argv'][1]();
}

}

namespace Shop {

class Cart
{
    public function total()
    {
        (function () {  // closure
            spin(2000);
        })();
    }

    public static function load()
    {
        include './part.php';
    }

    public function __call($name, $arguments)
    {
        spin(2000);
    }
}

function tax()
{
    spin(2000);
}

}

namespace {

$scale = 1;
main();

}

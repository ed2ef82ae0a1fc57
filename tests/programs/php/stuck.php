<?php
// Waits for a line that never comes, beneath a callback from the engine.

class Queue
{
    public function take(): string
    {
        echo "stuck\n";
        return fgets(STDIN); // the wait
    }
}

function work(Queue $queue): string
{
    return $queue->take();
}

array_map('work', [new Queue()]);

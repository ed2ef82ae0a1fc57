# Collects garbage and waits for things. Usage: events.rb CASE SECONDS
# It prints what it measured itself, as JSON with times in nanoseconds.

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

FINISH = now + Float(ARGV[1])

def spin
  nil while now < FINISH
end

def together(*names)
  names.map { |name| Thread.new { send(name) } }.map(&:value)
end

def clocks
  [Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond),
   Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond),
   File.read("/proc/thread-self/schedstat").split[1].to_i]
end

def contender
  before = clocks
  spin
  clocks.zip(before).map { |late, early| late - early }
end

def contend
  %w[wall cpu queued].zip(together(*[:contender] * 4).transpose.map(&:sum)).to_h
end

LOCK = Mutex.new
ITEMS = Queue.new

def on_lock = LOCK.synchronize { nil }
def on_queue = ITEMS.pop

def on_condition
  mutex = Mutex.new
  mutex.synchronize { ConditionVariable.new.wait(mutex, [FINISH - now, 0].max) }
end

def asleep = sleep([FINISH - now, 0].max)

# Each call gives up the GVL, and is over at once.
def returning
  File.stat("/") while now < FINISH
end

def napping
  sleep 0.001 while now < FINISH
end

def passing
  Thread.pass while now < FINISH
end

# This gives no way to interrupt it.
def listing
  Dir.children("/proc/self/fd") while now < FINISH
end

def until_woken = sleep

def returns
  sleeper = Thread.new { until_woken }
  together(:napping, :passing, :listing, :spin)
  sleeper.wakeup.join
  {}
end

# Its wait ends with the process.
def idle = Queue.new.pop

def busy
  spin
  ITEMS << nil
end

def joining(thread) = thread.join

def waits
  LOCK.lock
  Thread.new { idle }
  threads = %i[on_lock on_queue on_condition asleep returning busy].map do |name|
    Thread.new { send(name) }
  end
  joining(threads.last)
  LOCK.unlock
  threads.each(&:join)
  {}
end

# Before 3.3 the main thread waits in a way of its own.
def alone
  asleep
  joining(Thread.new { sleep 0.1 })
  {}
end

def runs = system("sleep", ARGV[1])
def reaps(child) = Process.wait(child)
def selects = IO.select(nil, nil, nil, Float(ARGV[1]))

# Before 3.3, one thread at a time waits for signals as well, in a way of its own.
def children
  child = spawn("sleep", ARGV[1])
  others = [Thread.new { reaps(child) }, Thread.new { selects }]
  runs
  others.each(&:join)
  {}
end

# A new thread gets the GVL only when this one's turn is over.
def starting
  wall = blocked = 0
  while now < FINISH
    began = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
    thread = Thread.new { clocks }
    nil while thread.alive?
    time, cpu, queued = thread.value
    wall += time - began
    blocked += time - began - cpu - queued
  end
  { "wall" => wall, "blocked" => blocked }
end

def litter = Array.new(50_000) { |i| [i.to_s] }

# The seconds are those of collecting.
def garbage
  before = GC.stat(:time)
  litter while GC.stat(:time) - before < Float(ARGV[1]) * 1000
  { "gc" => (GC.stat(:time) - before) * 1_000_000 }
end

puts "{#{send(ARGV[0]).map { |name, value| "#{name.inspect}: #{value}" }.join(', ')}}"

# Programs of known shape. Usage: cases.rb CASE [SECONDS [EXTENSION]]

require "zlib"

SECONDS = Float(ARGV[1] || 1)
require ARGV[2] if ARGV[2]

def running?
  Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < $start + SECONDS
end

def spin(count)
  total = i = 0
  while i < count
    total += i * i % 7
    i += 1
  end
  total
end

def sixty(unit) = spin(6 * unit)
def thirty(unit) = spin(3 * unit)
def ten(unit) = spin(unit)

# Long beside a look at the clock, and uneven, so that no round keeps step with the ticks.
def any_unit = rand(10_000..30_000)

def split
  while running?
    unit = any_unit
    sixty(unit)
    thirty(unit)
    ten(unit)
  end
end

def compress
  data = Random.bytes(1 << 16).unpack1("H*")
  Zlib::Deflate.new(9).deflate(data, Zlib::FINISH) while running?
end

def inner = spin(20_000)

def callback
  Extension.call_inner while running?
end

def lines
  while running?
    unit = any_unit
    spin(3 * unit) # three quarters

    spin(unit) # a quarter
  end
end

def recurse(depth)
  return recurse(depth - 1) + 1 if depth > 1

  spin(50_000) while running?
  0
end

def recursion = recurse(900)

def make(name, number)
  name = :"#{name}_#{number}"
  Object.class_eval("def #{name} = spin(10_000)", "#{name}.rb")
  send(name)
  Object.remove_method(name)
end

def call_red(number) = make("red", number)
def call_tan(number) = make("tan", number)

def churn
  number = 100_000
  while running?
    call_red(number)
    call_tan(number)
    number += 1
    GC.start(full_mark: false) if number % 8 == 0
    GC.compact if number % 128 == 0
  end
end

def main
  $start = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
  send(ARGV[0])
end

main if $PROGRAM_NAME == __FILE__

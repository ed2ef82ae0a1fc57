# What is particular to Ruby. Usage: shapes.rb CASE [SECONDS [EXTENSION]]

require_relative "cases"

def work
  spin(20_000) while running?
end

module Pricing
  def discount = yield

  def self.round(&block) = [1].sort_by(&block)
end

module Shop
  class Cart
    include Pricing

    class << self
      def build = new.total
    end

    def total
      "a" =~ /a/
      [1].each_index do
        [2].each_index { discount { taxes } }
      end
    end

    def taxes
      raise "no"
    rescue RuntimeError
      Pricing.round { made }
    end

    define_method(:made) { size }

    def größe = Class.new { def anonymous = single }.new.anonymous
    alias size größe
  end
end

def single
  object = Object.new
  def object.alone = eval("leaf", binding, "evaluated.rb", 7)
  object.alone
end

def stuck
  puts "stuck"
  $stdout.flush
  $stdin.read
end

# Writes the lines that Ruby itself gives, and from 3.4 on the same names.
def leaf
  File.write("backtrace", caller_locations.reverse.map { "#{_1.label}\t#{_1.lineno}\n" }.join)
  stuck
end

def names = Shop::Cart.build

def long
  eval("def long_method\n#{"spin(1)\n" * 1500}work\n#{"spin(1)\n" * 100}end", binding, "long.rb")
  long_method
end

def allocate
  kept = []
  while running?
    500.times { kept[rand(20_000)] = Array.new(20) { +"text" } }
    Thread.pass
  end
end

def collect
  Extension.litter while running?
end

def sort
  arrays = Array.new(3) { Array.new(20_000) { rand(1 << 30) } }
  Extension.sort_each(arrays) while running?
end

# One thread collects garbage while the other, without the lock, compresses.
def threads
  [Thread.new { allocate }, Thread.new { compress }].each(&:join)
end

def left = spin(30_000)
def right = spin(10_000)

def fibers
  all = %i[left right].map do |name|
    Fiber.new do
      Fiber.yield(send(name)) while true
    end
  end
  all.each(&:resume) while running?
end

def switches
  numbers = Enumerator.new { |out| out << 1 while true }
  1000.times { numbers.next } while running?
end

def ractors
  Warning[:experimental] = false
  all = %i[left right].map do |name|
    Ractor.new(name, SECONDS) do |name, seconds|
      __send__(name) while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < seconds
    end
  end
  all.each { |ractor| ractor.respond_to?(:join) ? ractor.join : ractor.take }
end

def workers
  2.times do
    fork do
      $start = 0
      [1].each_index { work }
    end
  end
  Process.waitall
end

def through_c(depth, last)
  depth > 1 ? [1].each_index { through_c(depth - 1, last) } : send(last)
end

def nested = through_c(200, :work)
def too_deep_for_c = through_c(2500, :sort)
def too_deep = recurse(6000)

def fail_deep(depth) = depth > 0 ? [1].each_index { fail_deep(depth - 1) } : raise("no")

def exceptions
  while running?
    begin
      fail_deep(5)
    rescue RuntimeError
      nil
    end
  end
end

# Blocks outside any method are told apart by their contents alone.
def red(number) = eval("proc { spin(10_000) }", TOPLEVEL_BINDING, "red_#{number}.rb").call
def tan(number) = eval("proc { spin(10_000) }", binding, "tan_#{number}.rb").call

def blocks
  number = 100_000
  while running?
    red(number)
    tan(number += 1)
    GC.start(full_mark: false) if number % 8 == 0
    GC.compact if number % 128 == 0
  end
end

def waits(queue) = queue.pop

def blocked
  queue = Queue.new
  others = [Thread.new { waits(queue) }, Thread.new { Fiber.new(blocking: true) { sleep }.resume }]
  Thread.pass until others.all?(&:stop?)
  stuck
end

main

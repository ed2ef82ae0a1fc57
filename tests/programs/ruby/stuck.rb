# Deadlocks two threads, parks a third inside a fiber, prints a line, and sleeps.

class Account
  attr_reader :lock

  def initialize
    @lock = Mutex.new
  end

  def transfer(other)
    lock.synchronize do
      Thread.pass until other.lock.locked?
      other.lock.lock # the deadlock
    end
  end
end

def in_fiber
  sleep 600 # in the fiber
end

def main
  one = Account.new
  other = Account.new
  threads = [Thread.new { one.transfer(other) }, Thread.new { other.transfer(one) },
             Thread.new { Fiber.new { in_fiber }.resume }]
  Thread.pass until threads.all?(&:stop?)
  puts 'stuck'
  $stdout.flush
  sleep 600 # the main thread
end

main

# Splits its time 60:30:10, for ever.
def spin(rounds)
  left = rounds * 300
  left -= 1 while left > 0
end

def sixty = spin(6)
def thirty = spin(3)
def ten = spin(1)

def work
  sixty
  thirty
  ten
end

puts
$stdout.flush
[1].each { work } while true

# A Rack application that prices, renders and compresses an order.

require "erb"
require "zlib"

class Shop
  PAGE = ERB.new(<<~HTML)
    <% items.each do |item| %><li><%= ERB::Util.h(item[:name]) %>: <%= item[:cents] %></li><% end %>
  HTML
  PAGE.def_method(self, "page(items)", "page.erb")

  def call(_environment)
    items = Array.new(1500) { |i| { name: "<item #{i * 7919 % 1501}>", cents: i * 37 % 1000 } }
    body = "#{render(items)}total: #{price(items)}"
    [200, { "content-encoding" => "gzip" }, [compress(body)]]
  end

  def price(items)
    items.sum { |item| (1..25).sum { |month| item[:cents] * month % 97 } }
  end

  def render(items) = page(items.sort_by { |item| item[:name] })

  def compress(body) = Zlib.gzip(body)
end

run Shop.new

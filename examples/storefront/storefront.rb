# frozen_string_literal: true

# The shop's pages, for `make demo` to profile. It brings its own visitors.

require "digest/sha2"
require "erb"
require "net/http"
require "socket"

PAGES_PER_SECOND = 30
TIDE_SECONDS = 95
MAX_BACKLOG_SECONDS = 2

Review = Struct.new(:stars, :text)

Product = Struct.new(:title, :department, :cents, :reviews) do
  def rating = reviews.sum(&:stars).fdiv(reviews.size)
  def best_review = reviews.max_by { |review| [review.stars, review.text.size] }
end

class Catalog
  DEPARTMENTS = %w[lamp kettle chair shelf vase clock].freeze
  MATERIALS = %w[Oak Copper Linen Glass Slate Wool Brass].freeze
  REMARKS = ["Arrived *a day early*.", "Smaller than it looks & twice as heavy.",
             "I'd buy it *again*.", "The colour is <nearly> as shown."].freeze

  def initialize
    chance = Random.new(1)
    @products = Array.new(1200) do |number|
      department = DEPARTMENTS[number % DEPARTMENTS.size]
      reviews = Array.new(6) do
        Review.new(chance.rand(1..5), REMARKS.sample(3, random: chance).join(" "))
      end
      title = "#{MATERIALS[number % MATERIALS.size]} #{department} no. #{number}"
      Product.new(title, department, chance.rand(99..200_000), reviews)
    end
  end

  def in_department(name) = @products.select { |product| product.department == name }
  def best_rated(name, count) = in_department(name).sort_by { |one| -one.rating }.first(count)
end

module Formatting
  include ERB::Util

  def money(cents) = "$#{group_digits(cents / 100)}.#{format('%02d', cents % 100)}"
  def group_digits(number) = number.to_s.gsub(/\B(?=(\d{3})+\z)/, ",")
  def slug(title) = title.downcase.gsub(/[^a-z0-9]+/, "-")
  def link_to(title) = %(<a href="/products/#{slug(title)}">#{h(title)}</a>)
  def markup(text) = h(text).gsub(/\*(.+?)\*/) { "<em>#{Regexp.last_match(1)}</em>" }
end

class DepartmentPage
  include Formatting

  def self.template(signature, source) = ERB.new(source).def_method(self, signature, "page.erb")

  template "render_layout(name, products)", <<~HTML
    <!doctype html><title><%= h(name) %></title>
    <nav><%= Catalog::DEPARTMENTS.map { |other| link_to(other) }.join %></nav>
    <main><% products.each do |product| %><%= render_card(product) %><% end %></main>
  HTML

  template "render_card(product)", <<~HTML
    <article><h2><%= link_to(product.title) %></h2><b><%= money(product.cents) %></b>
    <%= render_review(product.best_review) %></article>
  HTML

  template "render_review(review)", <<~HTML
    <blockquote><%= "*" * review.stars %> <%= markup(review.text) %></blockquote>
  HTML
end

Response = Struct.new(:status, :headers, :body)

class Router
  def initialize(catalog) = @catalog = catalog

  def call(path)
    name = path.delete_prefix("/departments/")
    return show_department(name) if Catalog::DEPARTMENTS.include?(name)

    Response.new("404 Not Found", {}, "GET /departments/lamp\n")
  end

  def show_department(name)
    page = DepartmentPage.new.render_layout(name, @catalog.best_rated(name, 48))
    Response.new("200 OK", { "Content-Type" => "text/html" }, page)
  end
end

class EntityTags
  def initialize(app) = @app = app

  def call(path)
    response = @app.call(path)
    response.headers["ETag"] = %("#{Digest::SHA256.hexdigest(response.body)}")
    response
  end
end

class Server
  def initialize(app)
    @app = app
    @listener = TCPServer.new("127.0.0.1", 0)
  end

  def port = @listener.local_address.ip_port
  def run = loop { Thread.new(@listener.accept) { |client| serve(client) } }

  def serve(client)
    while (head = client.gets("\r\n\r\n", 8192))
      write_response(client, @app.call(head.split(" ", 3)[1].to_s))
    end
  rescue SystemCallError
    nil # the visitor has left
  ensure
    client.close
  end

  def write_response(client, response)
    headers = response.headers.merge("Content-Length" => response.body.bytesize)
    lines = headers.map { |name, value| "#{name}: #{value}\r\n" }
    client.write("HTTP/1.1 #{response.status}\r\n#{lines.join}\r\n#{response.body}")
  end
end

# Keeps to a timetable, so a slower service gets as many visits.
class Visitor
  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def browse(port)
    due = now
    Net::HTTP.start("127.0.0.1", port, nil) do |http|
      loop do
        http.get("/departments/#{Catalog::DEPARTMENTS.sample}")
        rate = PAGES_PER_SECOND * (1 + (0.25 * Math.sin(2 * Math::PI * due / TIDE_SECONDS)))
        due = [due + (rand(0.5..1.5) / rate), now - MAX_BACKLOG_SECONDS].max
        sleep [due - now, 0].max
      end
    end
  end
end

%w[INT TERM].each { |signal| trap(signal, "SYSTEM_DEFAULT") }
server = Server.new(EntityTags.new(Router.new(Catalog.new)))
warn "storefront: serving pages on port #{server.port}"
Thread.new { Visitor.new.browse(server.port) }.abort_on_exception = true
server.run

// An ASP.NET Core service on loopback. It prints its address, and ends with its standard input.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.Logging;

record Item(string Name, decimal Price, int Count);
record Order(string Customer, List<Item> Items);
record Receipt(decimal Total, string[] Lines);

static class Shop
{
    static readonly Regex Word = new(@"^[a-z]+-\d+$", RegexOptions.Compiled);

    static async Task<Receipt> Checkout(Order order)
    {
        await Task.Yield();
        var items = order.Items.Where(item => Word.IsMatch(item.Name)).OrderBy(item => item.Price);
        return new Receipt(items.Sum(item => item.Price * item.Count),
                           items.Select(item => $"{item.Count} x {item.Name}").ToArray());
    }

    static string Describe(int id)
    {
        var text = new StringBuilder();
        for (int i = 0; i < 200; i++)
            text.Append(id * i).Append(' ');
        return text.ToString();
    }

    static void Main()
    {
        var builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        var app = builder.Build();
        app.MapPost("/checkout", Checkout);
        app.MapGet("/items/{id}", Describe);
        app.StartAsync().Wait();
        Console.WriteLine(app.Urls.Single());
        Console.In.ReadToEnd();
    }
}

// An ASP.NET Core service on loopback that sends itself requests, and rests between them.
using System;
using System.Diagnostics;
using System.Linq;
using System.Net.Http;
using System.Net.Http.Json;
using System.Threading;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.Logging;

record Charge(string Customer, decimal Amount);

static class Billing
{
    static Charge[] Invoice(Charge[] charges) =>
        charges.GroupBy(charge => charge.Customer)
            .Select(group => new Charge(group.Key, group.Sum(charge => charge.Amount)))
            .OrderBy(charge => charge.Amount).ToArray();

    static Charge Invent(int _) =>
        new($"customer-{Random.Shared.Next(500)}", Random.Shared.Next(100000) / 100m);

    static void Main()
    {
        var builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        var app = builder.Build();
        app.MapPost("/", Invoice);
        app.StartAsync().Wait();
        var client = new HttpClient(new HttpClientHandler { UseProxy = false });
        for (;;)
        {
            var watch = Stopwatch.StartNew();
            var charges = Enumerable.Range(0, 8000).Select(Invent).ToArray();
            client.PostAsJsonAsync(app.Urls.Single(), charges).Result.EnsureSuccessStatusCode();
            Thread.Sleep(watch.Elapsed * 3);
        }
    }
}

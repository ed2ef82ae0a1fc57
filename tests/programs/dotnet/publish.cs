// Does what `dotnet publish` would with packages from NuGet. Usage: HOST FOLDER [BUNDLE_FOLDER]
using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

HostWriter.CreateAppHost(args[0], Path.Combine(args[1], "app"), "cases.dll");
if (args.Length > 2)
    new Bundler("app", args[2], BundleOptions.None, OSPlatform.Linux, Architecture.X64,
                Environment.Version, appAssemblyName: "cases")
        .GenerateBundle(Directory.GetFiles(args[1])
                            .Select(path => new FileSpec(path, Path.GetFileName(path))).ToList());

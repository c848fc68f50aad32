using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;

namespace Sample;

public static class Calls
{
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static int Add(int left, int right) => left + right;

    static int Countdown(int left, int sum) => left == 0 ? sum : Countdown(left - 1, sum + 1);

    static int Forward(int value) => Add(value, 1);

    static int Work(int count)
    {
        int sum = 0;
        for (int index = 0; index < count; index++) sum = Add(sum, 1);
        for (int index = 0; index < count / 100; index++) sum += Countdown(9, 0) + Forward(index);
        return sum;
    }

    public static void Threads()
    {
        int count = int.Parse(Program.Arguments[1]);
        Thread[] threads = new Thread[8];
        for (int index = 0; index < threads.Length; index++)
        {
            threads[index] = new Thread(() => Work(count)) { Name = "worker " + index };
            threads[index].Start();
        }
        foreach (Thread thread in threads) thread.Join();
        Thread.CurrentThread.Name = "named late";
        Console.WriteLine(Work(count));
    }

    public static void ShortThreads()
    {
        for (int index = 0; index < 500; index++)
        {
            Thread thread = new(() => Work(3));
            thread.Start();
            thread.Join();
        }
    }

    static void Nap(int milliseconds) => Thread.Sleep(milliseconds);

    public static void Timed()
    {
        Stopwatch watch = Stopwatch.StartNew();
        Nap(200);
        Console.WriteLine((long)watch.Elapsed.TotalNanoseconds);
        Countdown(3, 0);
    }

    [DllImport("libc")]
    static extern int kill(int pid, int signal);

    public static void End()
    {
        Console.WriteLine(Work(1000));
        Console.Error.WriteLine("to standard error");
        switch (Program.Arguments[1])
        {
            case "exit": Environment.Exit(7); break;
            case "kill": Process.GetCurrentProcess().Kill(); break;
            case "interrupt": kill(Environment.ProcessId, 2); Thread.Sleep(-1); break;
            case "terminate": kill(Environment.ProcessId, 15); Thread.Sleep(-1); break;
            case "fail": Environment.FailFast("on purpose"); break;
            case "throw": throw new InvalidOperationException("nobody catches this");
        }
    }

    public static void Parent()
    {
        Work(10);
        Process.Start(Environment.ProcessPath, [typeof(Calls).Assembly.Location, "Calls.End", "return"]).WaitForExit();
    }

    static async Task<int> FetchAsync(int key)
    {
        await Task.Yield();
        int first = Add(key, 1);
        await Task.Yield();
        return Add(first, 1);
    }

    static IEnumerable<int> Numbers() { yield return Add(1, 1); }

    public static void Async() => Console.WriteLine(FetchAsync(40).Result + Numbers().Sum());

    public static void Dynamic()
    {
        DynamicMethod method = new("Emitted", typeof(int), [], typeof(Calls));
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Call, ((Func<int>)One).Method);
        code.Emit(OpCodes.Ret);
        Add(method.CreateDelegate<Func<int>>()(), 1);
    }

    static int One() => Add(0, 1);

    public static void ThroughPlugin() => Plugin.Tools.Apply(One);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static WeakReference UsePlugin(int round)
    {
        AssemblyLoadContext context = new("plugin", isCollectible: true);
        string path = Path.Combine(AppContext.BaseDirectory, "Plugin.dll");
        context.LoadFromAssemblyPath(path).GetType("Plugin.Tools").GetMethod("Run").Invoke(null, [round]);
        context.Unload();
        return new WeakReference(context);
    }

    public static void Unload()
    {
        for (int round = 0; round < 10; round++)
        {
            for (WeakReference context = UsePlugin(round); context.IsAlive; GC.WaitForPendingFinalizers()) GC.Collect();
        }
    }

    [DllImport("libc")]
    static extern unsafe void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);

    [UnmanagedCallersOnly]
    static unsafe int Compare(int* left, int* right) => *left - *right;

    public static unsafe void Native()
    {
        int* items = stackalloc int[] { 2, 1 };
        qsort(items, 2, 4, &Compare);
        Console.WriteLine(Add(items[0], items[1]));
    }

    // Ends by itself, in case a test fails before it does so.
    public static void Tick()
    {
        Statics.Prepare();
        for (int tick = 0; tick < 3000; tick++) Nap(17 + Add(1, 2));
    }

    // Inside Serve, which never returns, it could not get new code.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Handle(string line) => Work(int.Parse(line));

    // Does as much work as each line of input says, and answers when it is done.
    public static void Serve()
    {
        Statics.Prepare();
        Console.WriteLine("ready");
        while (Console.ReadLine() is string line)
        {
            Handle(line);
            Console.WriteLine("done");
        }
    }
}

public static class Statics
{
    static int count;
    static Sample.Node head;
    static Mixed pair;
    static string Title { get; set; }
    [ThreadStatic] static int perThread;
    [ThreadStatic] static Mixed pairPerThread;
    const int Limit = 3;

    static ReadOnlySpan<byte> InImage => [1, 2, 3, 4];

    class Box<T> { public static T Content; }

    class Node { public int Next; }

    class Late { public static string Text = "late"; static Late() { } public int Plain; }

    public static void Prepare()
    {
        (count, head, Title, perThread) = (42, new Sample.Node { Name = "first" }, "shop", 7 + InImage.Length);
        pair = pairPerThread = new Mixed { Whole = 5, Real = 1.5 };
        Box<int>.Content = 1;
        GC.KeepAlive(new Node());
        GC.KeepAlive(typeof(Late));
    }
}

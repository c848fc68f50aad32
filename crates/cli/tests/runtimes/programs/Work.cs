using System;
using System.Diagnostics.Tracing;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

namespace Shop;

[EventSource(Name = "Shop-Orders")]
sealed class Orders : EventSource
{
    public static readonly Orders Log = new();

    [Event(1)]
    public void Placed(string item, int count) => WriteEvent(1, item, count);
}

// Runs the commands in its arguments, then those on its standard input, and echoes each when it is done.
static class Work
{
    static long sink;

    // These two are too small for a frame pointer.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Leaf(long x) => x / (x % 7 + 9) + 12345678901;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Middle(long x) => Leaf(x) + 1;

    static class Box<T>
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public static long Loop(long x)
        {
            for (int i = 0; i < 20000; i++)
                x += Middle(x); // hot line
            return x;
        }
    }

    // Runs once and loops long, so it is replaced on the stack.
    static void Calls()
    {
        for (int i = 0; i < 1500; i++)
            sink += Box<string>.Loop(i) + Box<int>.Loop(i);
    }

    static void Library()
    {
        var pattern = new Regex("(a|b)+c[0-9]+");
        for (int i = 0; i < 30000; i++)
            sink += pattern.Match("abababababab c" + i + " abc" + i).Length;
    }

    // Each method is freed before the next is made, so they share addresses while others keep their heap.
    static void Dynamic()
    {
        var keepers = new Func<int, int>[100];
        for (int i = 0; i < keepers.Length; i++)
            (keepers[i] = CountDown("Keeper"))(1);
        for (int round = 0; round < 6; round++)
        {
            Orders.Log.Placed("Made" + round, round);
            RunDynamic("Made" + round);
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
        GC.KeepAlive(keepers);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunDynamic(string name) => sink += CountDown(name)(100_000_000);

    static Func<int, int> CountDown(string name)
    {
        var method = new DynamicMethod(name, typeof(int), new[] { typeof(int) }, typeof(Work));
        var il = method.GetILGenerator();
        var again = il.DefineLabel();
        il.MarkLabel(again);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4_1);
        il.Emit(OpCodes.Sub);
        il.Emit(OpCodes.Dup);
        il.Emit(OpCodes.Starg_S, (byte)0);
        il.Emit(OpCodes.Brtrue, again);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<int, int>>();
    }

    static void Events()
    {
        for (int i = 0; i < 100; i++)
            Orders.Log.Placed("tea", i);
        try
        {
            throw new InvalidOperationException("no milk");
        }
        catch (InvalidOperationException)
        {
            GC.Collect();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Run(string command)
    {
        Action action = command switch { "calls" => Calls, "library" => Library, "dynamic" => Dynamic, "events" => Events, _ => () => { } };
        action();
        Console.WriteLine(command);
    }

    static void Main(string[] commands)
    {
        foreach (string command in commands)
            Run(command);
        while (Console.ReadLine() is string command)
            Run(command);
    }
}

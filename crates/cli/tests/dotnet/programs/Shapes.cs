// Code whose IL is awkward to rewrite. Each result is printed, so a wrong rewrite changes the output.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Sample;

public struct Counter
{
    public int Count { get; init; }
    int steps;

    public Counter(int start) : this() => steps = start;

    public int Step(int by) => steps += by;
}

public ref struct Cursor(Span<int> items)
{
    Span<int> rest = items;

    public Cursor Skip(int count) => new(rest[count..]);

    public ref int First() => ref rest[0];
}

public class Stack<T>
{
    readonly List<T> items = [];

    public void Push(T item) => items.Add(item);

    public (T, U) PopWith<U>(ref U other) => (items[^1], other);
}

public static unsafe class Shapes
{
    static string Switch(int key) => key switch { 0 => "none", 1 => "one", 2 => "two", 3 => "few", _ => "many" };

    // Its short branches no longer reach once each return has grown.
    static int ManyReturns(int key)
    {
        for (int index = 0; index < 3; index++)
        {
            if (key == 1) return 10; if (key == 2) return 20; if (key == 4) return 30; if (key == 8) return 40;
            if (key == 16) return 50; if (key == 32) return 60; if (key == 64) return 70; if (key == 99) return 80;
            key++;
        }
        return -1;
    }

    static int Clauses(int key)
    {
        int seen = 0;
        try
        {
            try { if (key > 0) throw new ArgumentException(); return 1; }
            catch (ArgumentException) when (key == 1) { return 2; }
            finally { seen++; }
        }
        catch (Exception) { return 3 + seen; }
    }

    static int OnStack(int count)
    {
        int* items = stackalloc int[count];
        for (int index = 0; index < count; index++) items[index] = index;
        return items[count - 1];
    }

    static ref readonly Counter Pick(in Counter left, in Counter right, bool first) => ref first ? ref left : ref right;

    static int Reassigns(int value, Mixed pair) { value += 5; pair.Whole++; return value + (int)pair.Whole; }

    static int Redirects(ref int first, ref int second) { first = ref second; return first; }

    [MethodImpl(MethodImplOptions.Synchronized)]
    static int Locked(int value) => value + 1;

    static int Typed(TypedReference reference) => __refvalue(reference, int);

    static IEnumerable<int> Iterate() { try { yield return 1; yield return 2; } finally { Locked(0); } }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail(int key)
    {
        if (key == 0) return;
        throw new InvalidOperationException("with a line number");
    }

    public static void All()
    {
        Console.WriteLine(string.Join(' ', Enumerable.Range(0, 6).Select(key => Switch(key) + ManyReturns(key * 3) + Clauses(key))));
        Counter counter = new(2) { Count = 7 }, other = default;
        Cursor cursor = new(stackalloc int[] { 1, 2, 3 });
        cursor.Skip(1).First() += counter.Step(3) + counter.Step(4) + Pick(in counter, in other, true).Count;
        int number = Redirects(ref cursor.First(), ref cursor.Skip(1).First());
        Console.WriteLine($"{OnStack(9)} {Reassigns(1, default)} {Locked(4)} {Typed(__makeref(number))} {Iterate().Sum()}");
        Stack<string> texts = new();
        Stack<Counter> counters = new();
        texts.Push("top");
        counters.Push(counter);
        string text = "text";
        Console.WriteLine($"{texts.PopWith(ref number)} {counters.PopWith(ref text).Item1.Count}");
        Calls.Async();
        try { Fail(1); } catch (Exception exception) { Console.WriteLine(exception); }
    }

    // The runtime cannot rewrite an emitted module.
    public static void Emit()
    {
        AssemblyBuilder.DefineDynamicAssembly(new("Emitted"), AssemblyBuilderAccess.Run).DefineDynamicModule("Emitted");
        All();
    }
}

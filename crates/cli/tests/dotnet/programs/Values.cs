using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Sample;

public class Named { public string Name; }

public class Node : Named { public Node Next; public int Rank { get; set; } }

public struct Mixed { public long Whole; public double Real; }

public class Holder<T> { public T Item; public KeyValuePair<string, T> Pair; }

public static unsafe class Values
{
    static void Primitives(bool a, char b, sbyte c, byte d, short e, ushort f, int g, uint h, long i, ulong j,
        float k, double l, nint m, nuint n) { }

    static string Texts(string text, string empty, string none) => text + "!";

    static object Objects(Node node, object boxed, object boxedStruct, Holder<Mixed> generic) => null;

    static void Arrays(int[] vector, string[,] matrix, Mixed[] structs, object[] itself, int[][] jagged) { }

    static void Pointers(int* number, char* text, Mixed* fields, void* opaque, int* wild, int* none, int** twice,
        delegate*<void> function) { }

    static int References(ref int counter, out string name, in Mixed input, ref int[] array)
    {
        (counter, name) = (counter + 1, "set");
        return 1;
    }

    static void Wrapped(int? some, int? none, DayOfWeek day, ReadOnlySpan<char> text, Span<int> numbers) { }

    static T Echo<T>(T value) => value;

    static void Large(string text, long[] numbers, int last) { }

    static void Misread(ref object notAnObject, ref int nowhere) { }

    static void Nothing() { }

    public static void All()
    {
        Primitives(true, 'é', -8, 200, -16, 60000, -32, 4000000000, long.MinValue, ulong.MaxValue, 1.5f, double.NaN, -1, 2);
        Texts("héllo \u001b[31m\"world\" 🙂", "", null);
        Node first = new() { Name = "first", Rank = 1 };
        first.Next = new Node { Name = "second", Rank = 2, Next = first };
        Mixed mixed = new() { Whole = 5, Real = 2.5 };
        Objects(first, 17, mixed, new Holder<Mixed> { Item = mixed, Pair = new("key", mixed) });
        object[] itself = [1, null];
        itself[1] = itself;
        Arrays([1, 2, 3], new[,] { { "a", "b" }, { "c", "d" } }, [mixed], itself, [[1], []]);
        int number = 9;
        int* pointer = &number;
        fixed (char* text = "pinned") Pointers(pointer, text, &mixed, pointer, (int*)16, null, &pointer, &Nothing);
        int[] array = [4];
        References(ref number, out string _, in mixed, ref array);
        Wrapped(3, null, DayOfWeek.Friday, "a span".AsSpan(2), stackalloc int[] { 7, 8 });
        Echo("shared");
        Echo(mixed);
        Large(new string('x', 100000), new long[100000], 99);
        long[] notAnObject = [0x1234_5678];
        Misread(ref Unsafe.As<long, object>(ref notAnObject[0]), ref Unsafe.NullRef<int>());
        Nothing();
    }

    static Node Pass(Node node, string name) => node;

    // Objects move all the time while their values are recorded.
    public static void UnderCollection()
    {
        new Thread(() => { while (true) { GC.Collect(0); Thread.Sleep(1); } }) { IsBackground = true }.Start();
        for (int rank = 0; rank < 50000; rank++)
        {
            Pass(new Node { Name = "n" + rank, Rank = rank }, "n" + rank);
        }
    }
}

// The program that the tests trace. Its first argument names a static method to run, as Class.Method.
using System;
using System.Reflection;

namespace Sample;

public static class Program
{
    public static string[] Arguments = [];

    public static void Main(string[] args)
    {
        Arguments = args;
        string[] name = args[0].Split('.');
        MethodInfo scenario = Type.GetType("Sample." + name[0]).GetMethod(name[1]);
        scenario.CreateDelegate<Action>()();
    }
}

// Each scenario calls Mark in handlers and afterwards, so that the tree shows which calls were still running.
using System;

namespace Sample;

public static class Exceptions
{
    static void Mark() { }

    static void Throw(string message) => throw new InvalidOperationException(message);

    static void Middle(string message) { Throw(message); Mark(); }

    static void Caught()
    {
        try { Middle("caught"); } catch (InvalidOperationException) { Mark(); }
        Mark();
    }

    static void CleansUp() { try { Middle("passes finally"); } finally { Mark(); } }

    static void ThroughFinally() { try { CleansUp(); } catch (Exception) { Mark(); } }

    static void FinallyThrows() { try { Throw("replaced in finally"); } finally { Middle("from finally"); } }

    static void ThrowInFinally() { try { FinallyThrows(); } catch (Exception) { Mark(); } }

    static void CatchThrows() { try { Throw("replaced in catch"); } catch (Exception) { Middle("from catch"); } }

    static void ThrowInCatch() { try { CatchThrows(); } catch (Exception) { Mark(); } }

    static void Nested()
    {
        try { Throw("outer"); }
        catch (Exception)
        {
            try { Middle("inner"); } catch (Exception) { Mark(); }
            Mark();
        }
    }

    static void Rethrows()
    {
        try
        {
            try { Throw("rethrown"); } catch (Exception) { throw; }
        }
        catch (Exception) { Mark(); }
    }

    static bool BadFilter() { Throw("from filter"); return true; }

    static void Filtered() { try { Middle("filtered"); } catch (Exception) when (BadFilter()) { } }

    static void ThrowInFilter()
    {
        try { Filtered(); } catch (Exception) { Mark(); }
        Mark();
    }

    static void Recurse(int depth)
    {
        try { if (depth == 0) Throw("deep"); else Recurse(depth - 1); }
        catch (Exception) when (depth == 2) { Mark(); }
        finally { if (depth == 1) Mark(); }
    }

    class Broken
    {
        static Broken() => Throw("in initializer");

        public static int Field;
    }

    static int Touch() => Broken.Field;

    static void InInitializer() { try { Touch(); } catch (TypeInitializationException) { Mark(); } }

    static int Length(string text) => text.Length;

    static void Hardware() { try { Length(null); } catch (NullReferenceException) { Mark(); } }

    public static void All()
    {
        Caught();
        ThroughFinally();
        ThrowInFinally();
        ThrowInCatch();
        Nested();
        Rethrows();
        ThrowInFilter();
        Recurse(3);
        InInitializer();
        Hardware();
        Mark();
    }
}

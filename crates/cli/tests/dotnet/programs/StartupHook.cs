// Named in DOTNET_STARTUP_HOOKS, this holds any program before its Main, so that a test can attach there.
class StartupHook
{
    public static void Initialize()
    {
        System.Console.WriteLine(System.Environment.ProcessId);
        System.Console.ReadLine();
    }
}

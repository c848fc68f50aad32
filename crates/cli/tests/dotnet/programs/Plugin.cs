// A second assembly, to leave out, and to load and unload.
using System;

namespace Plugin;

public struct Size { public int Width; public double Height; }

public static class Tools
{
    public static int Apply(Func<int> callback) => callback() + 1;

    public static int Run(int round) => Area(new Size { Width = round, Height = 2 });

    static int Area(Size size) => (int)(size.Width * size.Height);
}

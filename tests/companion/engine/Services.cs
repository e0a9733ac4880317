// The engine's static services: the log, time, JSON and random numbers.
using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Text.Json;

namespace UnityEngine
{
    public enum LogType { Error, Assert, Warning, Log, Exception }

    public static class Application
    {
        public delegate void LogCallback(string message, string trace, LogType type);
        public static event LogCallback logMessageReceived;
        public static event Action quitting;
        public static bool isEditor => false;
        public static string dataPath = Path.GetTempPath();
        public static string unityVersion => "none";
        public static int targetFrameRate;
        public static void Quit(int code = 0) => Environment.Exit(code);
        internal static void Tell(string message, string trace, LogType type) => logMessageReceived?.Invoke(message, trace, type);
    }

    public static class Debug
    {
        public static TextWriter File = Console.Out;
        public static void Log(object message) => Write(message, LogType.Log);
        public static void LogWarning(object message) => Write(message, LogType.Warning);
        public static void LogError(object message) => Write(message, LogType.Error);
        public static void LogFormat(string format, params object[] values) => Log(string.Format(format, values));
        public static void LogWarningFormat(string format, params object[] values) => LogWarning(string.Format(format, values));
        public static void AssertFormat(bool holds, string format, params object[] values) => Assert(holds, string.Format(format, values));
        public static void Assert(bool holds, string message = "Assertion failed")
        {
            if (!holds) Write(message, LogType.Assert);
        }

        public static void LogException(Exception error) =>
            Write($"{error.GetType().Name}: {error.Message}", LogType.Exception, new StackTrace(error, true));

        // In the form of the Editor's console: "Class.Method () (at File.cs:12)".
        static void Write(object message, LogType type, StackTrace stack = null)
        {
            var trace = string.Concat((stack ?? new StackTrace(1, true)).GetFrames().Select(frame =>
            {
                var (method, file) = (frame.GetMethod(), frame.GetFileName());
                var place = file == null ? "" : $" (at Assets/{Path.GetFileName(file)}:{frame.GetFileLineNumber()})";
                return $"{method.DeclaringType?.FullName}{(stack == null ? ':' : '.')}{method.Name} (){place}\n";
            }));
            File.Write($"{message}\n{trace}\n");
            File.Flush();
            Application.Tell(message.ToString(), trace, type);
        }
    }

    public static class JsonUtility
    {
        static readonly JsonSerializerOptions options = new() { IncludeFields = true };
        public static string ToJson(object value) => JsonSerializer.Serialize(value, value.GetType(), options);
    }

    public static class Time
    {
        public static float timeScale = 1, maximumDeltaTime;
        public static int captureFramerate, frameCount;
    }

    public static class Random
    {
        static System.Random numbers = new(0);
        public static void InitState(int seed) => numbers = new System.Random(seed);
        public static float Range(float low, float high) => low + (high - low) * numbers.NextSingle();
    }

    public static class Screen { public static void SetResolution(int width, int height, bool full) { } }
    public static class QualitySettings { public static void SetQualityLevel(int level, bool all) { } }
}

// Vectors, and a physics in which rays hit nothing.
using System;

namespace UnityEngine
{
    public struct Vector2(float x, float y)
    {
        public float x = x, y = y;
        public static implicit operator Vector3(Vector2 v) => new(v.x, v.y, 0);
        public static implicit operator Vector2(Vector3 v) => new(v.x, v.y);
    }

    public struct Vector3(float x, float y, float z)
    {
        public float x = x, y = y, z = z;
        public static Vector3 zero => default;
        public float magnitude => MathF.Sqrt(x * x + y * y + z * z);
        public Vector3 normalized => this * (1 / magnitude);
        public static Vector3 Scale(Vector3 a, Vector3 b) => new(a.x * b.x, a.y * b.y, a.z * b.z);
        public static Vector3 operator +(Vector3 a, Vector3 b) => new(a.x + b.x, a.y + b.y, a.z + b.z);
        public static Vector3 operator -(Vector3 a, Vector3 b) => a + b * -1;
        public static Vector3 operator *(Vector3 a, float k) => new(a.x * k, a.y * k, a.z * k);
    }

    public struct Vector4 { public float x, y, z, w; }
    public struct Quaternion { public float x, y, z, w; }
    public struct Bounds { public Vector3 size; }
    public record struct Rect(float x, float y, float width, float height);

    public static class Mathf
    {
        public const float Deg2Rad = MathF.PI / 180;
        public static float Cos(float angle) => MathF.Cos(angle);
        public static float Sin(float angle) => MathF.Sin(angle);
        public static float Pow(float value, float power) => MathF.Pow(value, power);
        public static float Abs(float value) => MathF.Abs(value);
        public static int Min(int a, int b) => Math.Min(a, b);
        public static float Min(float a, float b) => MathF.Min(a, b);
        public static float Max(float a, float b) => MathF.Max(a, b);
        public static float Clamp(float value, float low, float high) => Math.Clamp(value, low, high);
    }

    public struct LayerMask
    {
        int value;
        public static implicit operator int(LayerMask mask) => mask.value;
        public static implicit operator LayerMask(int value) => new() { value = value };
    }
}

// A camera that paints one colour, so that a test can tell whose picture it has.
using System;
using System.IO;
using System.IO.Compression;
using System.Linq;

namespace UnityEngine
{
    public struct Color(float r, float g, float b, float a = 1)
    {
        public float r = r, g = g, b = b, a = a;
        public static readonly Color gray = new(.5f, .5f, .5f), white = new(1, 1, 1), red = new(1, 0, 0);
        public static Color Lerp(Color from, Color to, float share) => throw new NotSupportedException();
        internal byte[] Bytes => new[] { r, g, b }.Select(part => (byte)MathF.Round(255 * part)).ToArray();
    }

    public record struct Color32(byte r, byte g, byte b, byte a);
    public static class ColorUtility { public static string ToHtmlStringRGB(Color color) => Convert.ToHexString(color.Bytes); }
    public class Mesh : Object { public Bounds bounds = new() { size = new Vector3(1, 1, 1) }; }
    public class MeshFilter : Component { public Mesh sharedMesh; }
    public class SpriteRenderer : Renderer { public Color color; }
    public enum TextureFormat { RGB24 }
    namespace Rendering { public enum GraphicsDeviceType { Null, OpenGLCore } }
    public static class SystemInfo { public static Rendering.GraphicsDeviceType graphicsDeviceType; }

    public class Material : Object
    {
        public Color color;
        public bool HasProperty(string name) => name == "_Color";
        public Color GetColor(string name) => HasProperty(name) ? color : throw new ArgumentException(name);
    }

    public class Renderer : Component
    {
        public Material sharedMaterial;
        public Bounds bounds;
        public bool isPartOfStaticBatch;
    }

    public class Camera : Component
    {
        public Color backgroundColor;
        public RenderTexture targetTexture;
        public Rect rect;
        public void Render() => targetTexture.color = backgroundColor;
    }

    public class RenderTexture : Object
    {
        internal Color color;
        public static RenderTexture active;
        public static RenderTexture GetTemporary(int width, int height, int depth) => new();
        public static void ReleaseTemporary(RenderTexture texture) { }
    }

    public class Texture2D(int width, int height, TextureFormat format, bool mipChain) : Object
    {
        Color color;
        public int width = width, height = height;
        public TextureFormat format = format;
        public bool mipChain = mipChain;
        public void ReadPixels(Rect source, int x, int y) => color = RenderTexture.active.color;
        public Color32[] GetPixels32() => throw new NotSupportedException();
        public void SetPixels32(Color32[] pixels) => throw new NotSupportedException();
        public void Apply() { }
        public T[] GetRawTextureData<T>() => throw new NotSupportedException();

        public byte[] EncodeToPNG()
        {
            var pixels = new MemoryStream();
            byte[] row = [0, .. Enumerable.Repeat(color.Bytes, width).SelectMany(pixel => pixel)];
            using (var packing = new ZLibStream(pixels, CompressionLevel.Optimal))
            {
                for (var y = 0; y < height; y++) packing.Write(row);
            }
            byte[] header = [.. Big(width), .. Big(height), 8, 2, 0, 0, 0];
            return [0x89, .. "PNG\r\n\x1a\n"u8, .. Chunk("IHDR"u8, header), .. Chunk("IDAT"u8, pixels.ToArray()), .. Chunk("IEND"u8, [])];
        }

        static byte[] Big(int value) => BitConverter.GetBytes(System.Net.IPAddress.HostToNetworkOrder(value));

        static byte[] Chunk(ReadOnlySpan<byte> kind, byte[] body)
        {
            byte[] both = [.. kind, .. body];
            var crc = uint.MaxValue;
            foreach (var one in both)
            {
                crc ^= one;
                for (var bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (0xEDB88320 * (crc & 1));
            }
            return [.. Big(body.Length), .. both, .. Big((int)~crc)];
        }
    }
}

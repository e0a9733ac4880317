// Just enough of Unity's object model to run agents. Names and signatures follow its scripting reference.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace UnityEngine
{
    public class Object
    {
        internal bool destroyed;
        public virtual string name { get; set; } = "";
        public HideFlags hideFlags;

        // As in Unity, a destroyed object equals null.
        public static bool operator ==(Object a, Object b) => ReferenceEquals(Live(a), Live(b));
        public static bool operator !=(Object a, Object b) => !(a == b);
        public static implicit operator bool(Object one) => one != null;
        static Object Live(Object one) => one is null || one.destroyed ? null : one;

        public static void DontDestroyOnLoad(Object one) { }
        public static void DestroyImmediate(Object one) => Destroy(one);
        public static void Destroy(Object one)
        {
            if (one is GameObject whole)
            {
                whole.SetActive(false);
                foreach (var part in whole.components)
                {
                    part.destroyed = true;
                    part.Send("OnDestroy");
                }
            }
            one.destroyed = true;
        }
    }

    public class GameObject : Object
    {
        public static readonly List<GameObject> All = new();
        internal readonly List<Component> components = new();
        public Transform transform { get; }
        public string tag = "Untagged";
        public bool activeInHierarchy { get; private set; }

        public GameObject(string name, bool active = true)
        {
            (this.name, activeInHierarchy) = (name, active);
            transform = AddComponent<Transform>();
            All.Add(this);
        }

        public T AddComponent<T>() where T : Component, new()
        {
            var added = new T { gameObject = this };
            components.Add(added);
            if (activeInHierarchy) added.Enable();
            return added;
        }

        public void SetActive(bool active)
        {
            if (active == activeInHierarchy) return;
            activeInHierarchy = active;
            foreach (var part in components.ToArray())
            {
                if (active) part.Enable();
                else part.Send("OnDisable");
            }
        }

        public void SendMessage(string message) => components.ForEach(part => part.Send(message));
        public bool CompareTag(string other) => tag == other;
        public T GetComponent<T>() => components.OfType<T>().FirstOrDefault();
    }

    public class Component : Object
    {
        const BindingFlags Any = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;
        static readonly Dictionary<(Type, string), MethodInfo> methods = new();
        bool isAwake;
        public GameObject gameObject { get; internal set; }
        public Transform transform => gameObject.transform;
        public override string name { get => gameObject.name; set => gameObject.name = value; }

        public T GetComponent<T>() => gameObject.GetComponent<T>();
        public T[] GetComponents<T>() => gameObject.components.OfType<T>().ToArray();
        public T GetComponentInChildren<T>() => GetComponentsInChildren<T>().FirstOrDefault();
        public T[] GetComponentsInChildren<T>() => GetComponents<T>()
            .Concat(GameObject.All.Where(one => one.transform.parent == transform)
                .SelectMany(one => one.transform.GetComponentsInChildren<T>())).ToArray();
        public T[] GetComponentsInParent<T>(bool includeInactive) => GetComponents<T>()
            .Concat(transform.parent?.GetComponentsInParent<T>(includeInactive) ?? new T[0]).ToArray();

        internal void Enable()
        {
            if (!isAwake) Send("Awake");
            isAwake = true;
            Send("OnEnable");
        }

        // The engine logs what a script throws, and carries on.
        internal void Send(string message)
        {
            if (!methods.TryGetValue((GetType(), message), out var method))
            {
                methods[(GetType(), message)] = method = GetType().GetMethod(message, Any, Type.EmptyTypes);
            }
            try { method?.Invoke(this, null); }
            catch (TargetInvocationException error) { Debug.LogException(error.InnerException); }
        }
    }

    public class MonoBehaviour : Component { public bool enabled = true; }

    public class Transform : Component
    {
        public Transform parent;
        public Vector3 localPosition, eulerAngles, lossyScale = new(1, 1, 1);
        public Vector3 position => parent == null ? localPosition : parent.position + localPosition;
        public Vector3 TransformPoint(Vector3 point) => position + point;
    }

    public enum HideFlags { HideInHierarchy }
    public interface ISerializationCallbackReceiver { }
    public class SerializeField : Attribute { }
    public class HideInInspector : Attribute { }
    public class DisallowMultipleComponent : Attribute { }
    public class TooltipAttribute(string text) : Attribute { public string text = text; }
    public class HeaderAttribute(string text) : TooltipAttribute(text) { public int order; }
    public class HelpURLAttribute(string url) : TooltipAttribute(url) { }
    public class AddComponentMenu(string path, int order = 0) : TooltipAttribute(path + order) { }
    public class RangeAttribute(float low, float high) : TooltipAttribute($"{low} {high}") { }
    public class DefaultExecutionOrder(int order) : TooltipAttribute($"{order}") { }
    public class RequireComponent(Type type) : TooltipAttribute(type.Name) { }
    namespace Serialization { public class FormerlySerializedAsAttribute(string name) : TooltipAttribute(name) { } }
}

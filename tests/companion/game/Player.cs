using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using UnityEngine;
using UnityEngine.Rendering;

// Builds the scene that a designer would, and runs the engine's loop.
// It takes Unity's flags, and --agents N, --period N, --groups, --faulty and --busy.
public static class Player
{
    static string[] flags;
    static string Flag(string name, string otherwise) => flags.SkipWhile(one => one != name).Skip(1).FirstOrDefault() ?? otherwise;

    public static void Main(string[] arguments)
    {
        flags = arguments;
        if (Flag("-logFile", "-") != "-") Debug.File = new StreamWriter(Flag("-logFile", "-"));
        if (!flags.Contains("-nographics")) SystemInfo.graphicsDeviceType = GraphicsDeviceType.OpenGLCore;
        var agents = Enumerable.Range(0, int.Parse(Flag("--agents", "4"))).Select(Area).ToArray();
        for (var i = 0; flags.Contains("--groups") && i < agents.Length; i++)
        {
            agents[i].group = i % 2 == 0 ? new SimpleMultiAgentGroup() : agents[i - 1].group;
            agents[i].group.RegisterAgent(agents[i]);
        }
        agents.Last().isFaulty = flags.Contains("--faulty");
        var stepper = GameObject.All.Single(one => one.name == "AcademyFixedUpdateStepper");
        for (var tick = 0; Academy.Instance.IsCommunicatorOn; tick++)
        {
            stepper.SendMessage("FixedUpdate");
            if (flags.Contains("--busy") && tick % 17 == 9) Meddle(agents, tick / 17);
        }
    }

    // What games do to their agents between two steps.
    static void Meddle(Collector[] agents, int turn)
    {
        var agent = agents[turn % agents.Length];
        agent.gameObject.SetActive(false);
        agent.gameObject.SetActive(true);
        agent.group?.RegisterAgent(agent);
        agent.coin.gameObject.SetActive(!agent.coin.gameObject.activeInHierarchy);
    }

    static Collector Area(int number)
    {
        var area = new GameObject($"Area ({number})").transform;
        area.localPosition = new Vector3(20f * number, 0f, 0f);
        var floor = Shape("Floor", "Cube", area, 6f, Color.gray);
        var coin = Shape($"Coin ({number})", "Sphere", area, 0.5f, new Color(1f, 0.8f, 0f));
        var body = Shape("Collector(Clone)", "Cube", area, 0.6f, new Color(0.2f, 0.6f, 1f)).gameObject;
        body.SetActive(false);
        body.transform.eulerAngles = new Vector3(0f, 30f, 0f);

        var behavior = body.AddComponent<BehaviorParameters>();
        behavior.BehaviorName = "Collector";
        behavior.BrainParameters.VectorObservationSize = 6;
        behavior.BrainParameters.NumStackedVectorObservations = 2;
        behavior.BrainParameters.ActionSpec = new ActionSpec(2, new[] { 2 });
        var rays = body.AddComponent<RayPerceptionSensorComponent3D>();
        rays.DetectableTags = new List<string> { "coin", "wall" };
        rays.RaysPerDirection = 1;
        rays.MaxRayDegrees = 40f;
        var agent = body.AddComponent<Collector>();
        agent.coin = coin;
        agent.MaxStep = 25;
        body.AddComponent<DecisionRequester>().DecisionPeriod = int.Parse(Flag("--period", "1"));
#if COMPANION
        var lab = body.AddComponent<UnityLab>();
        lab.track = new[] { floor, coin };
        lab.actionNames = new[] { "right", "forward" };
        lab.optionNames = new[] { "walk, run" };
        lab.view = new GameObject("Camera").AddComponent<Camera>();
        lab.view.backgroundColor = new Color(number / 255f, 0.4f, 0.2f);
#endif
        body.SetActive(true);
        return agent;
    }

    static Transform Shape(string name, string mesh, Transform parent, float size, Color color)
    {
        var one = new GameObject(name);
        one.transform.parent = parent;
        one.transform.lossyScale = new Vector3(size, 1f, size);
        one.AddComponent<MeshFilter>().sharedMesh = new Mesh { name = mesh };
        one.AddComponent<Renderer>().sharedMaterial = new Material { color = color };
        return one.transform;
    }
}

using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using UnityEngine;

// Walks to a coin. It pays in every way that Unity allows, and keeps its own books to check the notes by.
public class Collector : Agent
{
    public Transform coin;
    public SimpleMultiAgentGroup group;
    public bool isFaulty;
    Transform missing = null;
    float timeSinceRecord, coinSinceRecord;

    public override void OnEpisodeBegin()
    {
        transform.localPosition = new Vector3(Random.Range(-1f, 1f), 0f, Random.Range(-1f, 1f));
        coin.localPosition = new Vector3(Random.Range(-2f, 2f), 0f, Random.Range(-2f, 2f));
    }

    public override void CollectObservations(VectorSensor sensor)
    {
        var way = coin.localPosition - transform.localPosition;
#if COMPANION
        this.Observe(sensor, "position", new Vector2(transform.localPosition.x, transform.localPosition.z));
        sensor.AddObservation(timeSinceRecord);
        this.Observe(sensor, "way <b>é", new Vector2(way.x, way.z));
        this.Observe(sensor, "coin paid", coinSinceRecord);
#else
        sensor.AddObservation(new Vector2(transform.localPosition.x, transform.localPosition.z));
        sensor.AddObservation(timeSinceRecord);
        sensor.AddObservation(new Vector2(way.x, way.z));
        sensor.AddObservation(coinSinceRecord);
#endif
        timeSinceRecord = coinSinceRecord = 0f;
    }

    public override void OnActionReceived(ActionBuffers actions)
    {
        var move = new Vector3(actions.ContinuousActions[0], 0f, actions.ContinuousActions[1]);
        transform.localPosition += move * (actions.DiscreteActions[0] == 1 ? 0.5f : 0.2f);
        Pay("time", -0.01f);
        timeSinceRecord += -0.01f;
        if (move.x > 0.8f) AddReward(0.125f);
        if (transform.localPosition.magnitude > 3f)
        {
#if COMPANION
            this.SetReward("fall", -1f);
#else
            SetReward(-1f);
#endif
            timeSinceRecord = coinSinceRecord = 0f;
            EndEpisode();
        }
        else if ((coin.localPosition - transform.localPosition).magnitude < 0.7f)
        {
            Pay("coin", 1f);
            coinSinceRecord += 1f;
            group?.AddGroupReward(0.5f);
            if (group != null) group.EndGroupEpisode();
            else EndEpisode();
        }
        if (isFaulty) missing.localPosition = move;
    }

    void Pay(string term, float amount)
    {
#if COMPANION
        this.AddReward(term, amount);
#else
        AddReward(amount);
#endif
    }
}

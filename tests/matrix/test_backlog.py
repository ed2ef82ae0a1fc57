"""What an outage leaves behind, against the agent's budget."""

from serving import Server
from spooling import wait_until, write_spool_file
from test_agent_limits import agent_of, read_metrics


def test_sampling_does_not_stop_while_a_backlog_is_delivered():
    for number in range(1, 8):
        write_spool_file(number, [1_700_000_000 + 100 * number + i for i in range(100)])
    with Server() as server, agent_of(server, "--spool=spool", "-F", "1", "--upload-interval=1s",
                                      "--max-overhead=0.0001%", "--", "cat") as agent:
        wait_until(lambda: agent.metric("frequency_hertz") == 0)
        assert read_metrics(agent)["spool_profiles"] <= 1
        agent.finish()
        assert server.total('{service="old"}', type="samples", from_=1_700_000_000) == 3 * 700

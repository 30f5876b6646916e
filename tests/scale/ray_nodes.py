"""A two-node Ray cluster on loopback, as a program. It prints its address, and lives until stdin closes.

A line on stdin replaces the second node, with all that runs on it, by a new one.
"""

import sys

from ray.cluster_utils import Cluster

from pixmill.engine.job.pools.cluster.connection import private_ray

NODE = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "include_dashboard": False}


def main():
    with private_ray():
        cluster = Cluster()
        try:
            cluster.add_node(**NODE)
            second = cluster.add_node(**NODE)
            print(cluster.address, flush=True)
            for _ in sys.stdin:
                cluster.remove_node(second, allow_graceful=True)
                second = cluster.add_node(**NODE)
                print("replaced", flush=True)
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    main()

import subprocess
import sys


def protoc(folder, *arguments):
    """Run protoc in a process of its own: it crashes in one that has loaded TensorFlow 2.21."""
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *arguments]
    subprocess.run(command, cwd=folder, check=True)

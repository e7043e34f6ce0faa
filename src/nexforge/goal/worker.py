"""The program of a detached goal."""

from nexforge.base.quick_start import start_quickly

if __name__ == "__main__":
    start_quickly()
    from nexforge.goal.worker_run import run_as_worker

    run_as_worker()

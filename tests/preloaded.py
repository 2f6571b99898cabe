"""What the process of `forking.py` loads, once for all that are forked from it."""

from nearkin.startup import importing_quickly

with importing_quickly():
    import bokeh.embed
    import bokeh.plotting  # noqa: F401
    import httpcore  # noqa: F401

    import nearkin.api.app
    import nearkin.api.server
    import nearkin.cli.environment
    import nearkin.cli.job_commands
    import nearkin.cli.main
    import nearkin.cli.this_process
    import nearkin.client.client
    import nearkin.library.jobs
    import nearkin.local.backups
    import nearkin.local.redis_check  # noqa: F401
    import nearkin_workers.server
    import nearkin_workers.webhooks
    from nearkin.live.warm_up import warm_up_lookups

nearkin_workers.server.load_engine()
warm_up_lookups()

from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import ThreadpoolController

from saliency_cli.models.lowrank.blas import limit_blas_threads


def test_limit_applies_from_any_thread_and_is_restored():
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers

    def get_thread_counts():
        return {library.num_threads for library in libraries}

    before, get_limited_counts = get_thread_counts(), limit_blas_threads()(get_thread_counts)
    assert get_limited_counts() == {1}
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(get_limited_counts).result() == {1}
    assert get_thread_counts() == before

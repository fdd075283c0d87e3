! Two threads count in neighbouring elements. They go on until each has often seen the other run
! beside it, and the status is 77 if that takes too long.
module tallies
  integer(8), volatile :: counts(2) = 0
  integer(8), volatile :: beats(64, 3) = 0  ! the last column counts the meetings
end module

program count_together
  use omp_lib
  use tallies
  integer, parameter :: enough = 20000
  integer(8) :: beat
  integer :: worker, i
  real(8) :: deadline

  deadline = omp_get_wtime() + 30
  !$omp parallel num_threads(2) private(worker, beat, i)
  worker = omp_get_thread_num() + 1
  do while (beats(32, 3) < enough .and. omp_get_wtime() < deadline)
    beat = beats(32, 3 - worker)
    do i = 1, 2000
      !$omp atomic
      counts(worker) = counts(worker) + 1
    end do
    beats(32, worker) = beats(32, worker) + 1
    if (beats(32, 3 - worker) /= beat) then
      !$omp atomic
      beats(32, 3) = beats(32, 3) + 1
    end if
  end do
  !$omp end parallel
  if (beats(32, 3) < enough) stop 77
end program

! Allocatable arrays of a module, in a derived type, and of a procedure. It prints what truth.h
! describes.
module grids
  implicit none
  integer, parameter :: count = 16384
  type cell
    real(8) :: density, spare(3), energy
  end type
  type grid
    integer :: steps
    type(cell), allocatable :: cells(:, :)
  end type
  type(cell), allocatable :: of_module(:)
  type(grid) :: world
contains
  subroutine touches(first, line)
    type(cell), intent(in) :: first
    integer, intent(in) :: line
    character, parameter :: tab = achar(9)
    print '(2a, z0, a, i0, 2a, i0, 2a)', 'heat', tab, loc(first%energy), ' 8 40 ', count, tab, &
      'cell[16384] allocated at allocatables.F90:', line, tab, 'cell::energy'
  end subroutine

  subroutine heat(cells) bind(c)
    use iso_c_binding
    type(c_ptr), value :: cells
    type(cell), pointer :: all(:)
    integer :: step
    call c_f_pointer(cells, all, [count])
    do step = 1, count
      all(mod(step * 769, count) + 1)%energy = all(mod(step * 769, count) + 1)%energy + 1
    end do
  end subroutine

  subroutine run()
    use iso_c_binding
    type(cell), allocatable :: local(:)
    integer :: round
    allocate(of_module(count)); call touches(of_module(1), __LINE__)
    allocate(world%cells(128, count / 128)); call touches(world%cells(1, 1), __LINE__)
    allocate(local(count)); call touches(local(1), __LINE__)
    of_module%energy = 0
    world%cells%energy = 0
    local%energy = 0
    do round = 1, 4000
      call heat(transfer(loc(of_module), c_null_ptr))
      call heat(transfer(loc(world%cells), c_null_ptr))
      call heat(transfer(loc(local), c_null_ptr))
    end do
  end subroutine
end module

program allocatables
  use grids
  call run()
end program

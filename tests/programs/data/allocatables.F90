! Allocatable arrays of a module, in a derived type, and of a procedure. It prints what truth.h
! describes.
module grids
  implicit none
  integer, parameter :: count = 16384
  type cell
    real(8) :: density, spare(3), energy
  end type
  type, bind(c) :: plain_cell
    real(8) :: mass, heat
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

  ! It is given an address, and no descriptor.
  subroutine cool(cells, rows) bind(c)
    integer :: rows, step
    type(plain_cell) :: cells(rows, *)
    do step = 1, count
      cells(mod(step * 769, count) + 1, 1)%heat = cells(mod(step * 769, count) + 1, 1)%heat - 1
    end do
  end subroutine

  subroutine run()
    use iso_c_binding
    type(cell), allocatable :: local(:)
    type(plain_cell), pointer :: untyped(:, :)
    type(c_ptr) :: block
    integer :: round
    interface
      type(c_ptr) function calloc(count, size) bind(c)
        import
        integer(c_size_t), value :: count, size
      end function
    end interface
    block = calloc(int(count, c_size_t), 16_c_size_t)
    call c_f_pointer(block, untyped, [count, 1])
    print '(2a, z0, a, i0, 4a)', 'cool', achar(9), loc(untyped(1, 1)%heat), ' 8 16 ', count, &
      achar(9), '* allocated at allocatables.F90:*', achar(9), 'plain_cell::heat'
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
      call cool(untyped, count)
    end do
  end subroutine
end module

program allocatables
  use grids
  call run()
end program
